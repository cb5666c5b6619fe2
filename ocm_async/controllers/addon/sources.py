"""The sources that several add-on controllers read."""

from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.cluster import ManagedCluster
from ocm_async.runtime.source import Source

ADDONS = Source(ManagedClusterAddOn)
CLUSTERS = Source(ManagedCluster)
