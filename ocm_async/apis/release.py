"""Which release of OCM a hub runs, as far as its CRDs show."""

from typing import ClassVar

from ocm_async.apis.base.record import Object, at, record
from ocm_async.kube.discovery import CRDS
from ocm_async.kube.resource import Json


@record
class DeploymentConfigDefinition(Object):
    """The CRD of AddOnDeploymentConfig. It gains replicaConfigs with OCM 1.4."""

    resource: ClassVar = CRDS

    since_1_4: bool = at("hasReplicaConfigs", default=False, write=False)

    @classmethod
    def prepared(cls, body: Json) -> Json:
        schemas = (it["schema"]["openAPIV3Schema"] for it in body["spec"]["versions"])
        specs = (it.get("properties", {}).get("spec", {}) for it in schemas)
        found = any("replicaConfigs" in it.get("properties", ()) for it in specs)
        return body | {"hasReplicaConfigs": found}
