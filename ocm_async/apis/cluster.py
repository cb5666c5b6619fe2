"""The cluster API of Open Cluster Management."""

from typing import ClassVar

from ocm_async.apis.addon import AddOnAnnotations
from ocm_async.apis.record import EMPTY, Object, at, record
from ocm_async.kube.resource import Resource

GROUP = "cluster.open-cluster-management.io"


@record
class ManagedCluster(Object):
    resource: ClassVar = Resource(GROUP, "v1", "managedclusters", "ManagedCluster", False)
    metadata_only: ClassVar = True

    annotations: AddOnAnnotations = at("metadata", "annotations", default=EMPTY)
