"""The add-on API of Open Cluster Management. Records have the shape of v1beta1."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from ocm_async.apis.addon_v1alpha1 import GROUP as GROUP
from ocm_async.apis.addon_v1alpha1 import MANAGED_CLUSTER_ADDON, V1ALPHA1
from ocm_async.apis.base.record import (
    EMPTY,
    NULL_IS_EMPTY,
    OUR_PREFIX,
    Key,
    Object,
    Part,
    SharedMap,
    Word,
    at,
    record,
)
from ocm_async.apis.meta import HasConditions, Owners
from ocm_async.kube.resource import Resource

LIFECYCLE = f"{GROUP}/lifecycle"


def _keep_relevant(annotations: Any) -> Any:
    if not isinstance(annotations, Mapping):
        return annotations
    return {key: value for key, value in annotations.items() if key.startswith((GROUP, OUR_PREFIX))}


# Only OCM's add-on annotations and our own. Patches go key by key, so the others are safe.
AddOnAnnotations = Annotated[SharedMap, BeforeValidator(_keep_relevant)]


def _uses_tokens(registrations: Any) -> bool:
    try:
        for entry in registrations or ():
            if entry.get("type") == "kubeClient" and entry.get("kubeClient") is not None:
                return bool(entry["kubeClient"].get("driver") == "token")
    except (AttributeError, TypeError):
        raise ValueError("must be a list of objects") from None
    return False


@record
class ManagedClusterAddOn(HasConditions):
    """One add-on on one cluster. Its namespace is the cluster's name."""

    resource: ClassVar = Resource(
        GROUP,
        "v1beta1",
        "managedclusteraddons",
        "ManagedClusterAddOn",
        other_versions=("v1alpha1",),
    )
    required_on_create: ClassVar = {"spec": {}}
    conversions: ClassVar = {V1ALPHA1: MANAGED_CLUSTER_ADDON}

    annotations: AddOnAnnotations = at("metadata", "annotations", default=EMPTY)
    owners: Owners = at("metadata", "ownerReferences", default=())
    uses_tokens: Annotated[bool, BeforeValidator(_uses_tokens)] = at(
        "status", "registrations", default=False, write=False
    )


@record
class PlacementRef(Part):
    namespace: Word
    name: Word

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


@record
class ClusterManagementAddOn(Object):
    """The definition of an add-on. Each ManagedClusterAddOn of the same name is an instance."""

    resource: ClassVar = Resource(
        GROUP,
        "v1beta1",
        "clustermanagementaddons",
        "ClusterManagementAddOn",
        namespaced=False,
        other_versions=("v1alpha1",),
    )

    annotations: AddOnAnnotations = at("metadata", "annotations", default=EMPTY)
    strategy: Word = at("spec", "installStrategy", "type", default="", write=False)
    placements: Annotated[tuple[PlacementRef, ...], NULL_IS_EMPTY] = at(
        "spec", "installStrategy", "placements", default=(), write=False
    )

    @property
    def managed(self) -> bool:
        """Whether its life cycle is left to an add-on manager, and is not at its end."""
        lifecycle = self.annotations.get(LIFECYCLE, "addon-manager")
        return lifecycle == "addon-manager" and not self.deleting

    @property
    def by_placement(self) -> bool:
        return self.strategy not in ("", "Manual")
