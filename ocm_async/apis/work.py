"""The work API of Open Cluster Management."""

from typing import ClassVar

from ocm_async.apis.base.record import EMPTY, SharedMap, at, record
from ocm_async.apis.meta import HasConditions, find_condition
from ocm_async.kube.resource import Resource

ADDON_NAME_LABEL = "open-cluster-management.io/addon-name"
# On a work in a hosting cluster's namespace: the cluster whose add-on it belongs to.
ADDON_NAMESPACE_LABEL = "open-cluster-management.io/addon-namespace"
CONFIG_HASHES = "open-cluster-management.io/config-spec-hash"


@record
class ManifestWork(HasConditions):
    """Never with its manifests, which can take 500 KiB for each cluster and add-on."""

    resource: ClassVar = Resource(
        "work.open-cluster-management.io", "v1", "manifestworks", "ManifestWork"
    )

    generation: int = at("metadata", "generation", default=0, write=False)
    annotations: SharedMap = at("metadata", "annotations", default=EMPTY)

    @property
    def ready(self) -> bool:
        """Whether its agent has applied this very generation, and found all of its objects."""
        found = (find_condition(self.conditions, it) for it in ("Applied", "Available"))
        return all(
            it and it.status == "True" and it.observed_generation == self.generation for it in found
        )
