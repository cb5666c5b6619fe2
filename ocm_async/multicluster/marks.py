"""The names, labels and annotations that say what an object is. They are stored formats."""

from ocm_async.apis.base.record import OUR_PREFIX, Key
from ocm_async.apis.multicluster import MultiClusterConfigMap, Wrapper

ADMIN_NAME = "local"  # how placements name the admin cluster
OFF_LIMITS = "kube-system"
WHOLE_CLUSTER = Key("", OFF_LIMITS)  # the namespace, and the key, for what concerns no one wrapper
ORPHAN_FINALIZER = "orphan"  # of `kubectl delete --cascade=orphan`
VERRAZZANO_NAMESPACE = "verrazzano-system"

MANAGED_LABEL = "verrazzano-managed"
OAM_LABEL = "verrazzano.io/mc-app-configs"  # on Secrets that Verrazzano syncs for applications
COPY_LABEL = f"{OUR_PREFIX}copy"
ADOPT_ANNOTATION = f"{OUR_PREFIX}adopt"  # its owner's consent, on an object that we did not make
APPLIED_ANNOTATION = f"{OUR_PREFIX}applied"  # on a child: what we set, and as which cluster


def is_copy(wrapper: Wrapper) -> bool:
    return wrapper.labels.get(COPY_LABEL) == "true"


def is_collectable(local: Wrapper) -> bool:
    """Whether an agent made it, ours or Verrazzano's."""
    theirs = isinstance(local, MultiClusterConfigMap) and local.labels.get(MANAGED_LABEL) == "true"
    return theirs or is_copy(local)
