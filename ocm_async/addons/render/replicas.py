"""An AddOnDeploymentConfig's replicaConfigs, which OCM has since 1.4."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from glob import escape

from pydantic import NonNegativeInt

from ocm_async.apis.base.record import Part, at, record
from ocm_async.apis.work_spec import ManifestId


@record
class ReplicaConfig(Part):
    workload_id: str = at("workloadID")
    replicas: NonNegativeInt = at("replicas", default=0)


def replicas_of(workload: ManifestId, configs: Sequence[ReplicaConfig]) -> int | None:
    """Return the count of the last entry that matches. In its ID, only `*` is special."""
    if workload.group != "apps" or workload.kind not in ("Deployment", "StatefulSet"):
        return None
    name = f"{workload.kind.lower()}s:{workload.name}"
    for config in reversed(configs):
        if fnmatchcase(name, "*".join(map(escape, config.workload_id.split("*")))):
            return config.replicas
    return None
