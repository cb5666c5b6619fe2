"""Built-in kinds of the apps group."""

from typing import ClassVar

from ocm_async.apis.base.record import Object, at, record
from ocm_async.kube.resource import Resource


@record
class Deployment(Object):
    """Only the replica counts, since every Deployment of the cluster is cached."""

    resource: ClassVar = Resource("apps", "v1", "deployments", "Deployment")

    replicas: int = at("spec", "replicas", default=1, write=False)
    available: int = at("status", "availableReplicas", default=0, write=False)

    @property
    def unavailable(self) -> int:
        return max(0, self.replicas - self.available)
