"""The names, labels and annotations that say what an object is. They are stored formats."""

from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.apis.multicluster import Wrapper

ADMIN_NAME = "local"  # how placements name the admin cluster
OFF_LIMITS = "kube-system"
VERRAZZANO_NAMESPACE = "verrazzano-system"

MANAGED_LABEL = "verrazzano-managed"
OAM_LABEL = "verrazzano.io/mc-app-configs"  # on Secrets that Verrazzano syncs for applications
COPY_LABEL = f"{OUR_PREFIX}copy"
APPLIED_ANNOTATION = f"{OUR_PREFIX}applied"  # on a child: what we set, and as which cluster


def is_copy(wrapper: Wrapper) -> bool:
    return wrapper.labels.get(COPY_LABEL) == "true"
