"""The sources that the hub's add-on controllers share, and the ways from one to another."""

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedCluster, ManagedClusterState
from ocm_async.runtime import Caches, OtherManager, Ref, Source, Subject, Watch, no_keys

ADDONS = Source(ManagedClusterAddOn)
CMAS = Source(ClusterManagementAddOn)
CLUSTERS = Source(ManagedCluster)
CLUSTER_STATES = Source(ManagedClusterState)

UPSTREAM = OtherManager(
    title="OCM's add-on manager",
    namespace="open-cluster-management-hub",
    deployment_suffix="-addon-manager-controller",
    lease_name="manager-lock",
    consequence=(
        "While it runs, the uninstall delay, the brake and pauses protect nothing: "
        "it installs, changes and uninstalls add-ons at once."
    ),
)

# For a controller that reads clusters only to honour their pauses.
CLUSTER_PAUSES = Watch(CLUSTERS, no_keys, changes_only=True)


def addon_on_cluster(key: Key) -> Subject:
    """An MCA's namespace is its cluster's name, and pausing that cluster pauses it."""
    cluster, addon = key
    return Subject(Ref(ADDONS, key), (Ref(CLUSTERS, Key("", cluster)),), cluster, addon)


def cma_of(addon: ManagedClusterAddOn, caches: Caches) -> ClusterManagementAddOn | None:
    """An unreadable one gives None too, and wakes its keys when it is mended."""
    found = caches.cached(CMAS).entry(Key("", addon.name))
    return found if isinstance(found, ClusterManagementAddOn) else None


def instances_of(cma: ClusterManagementAddOn, caches: Caches) -> list[Key]:
    return [addon.key for addon in caches.cached(ADDONS).named(cma.name).readable]
