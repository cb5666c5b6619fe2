"""The add-on API of Open Cluster Management, in both of its versions."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from ocm_async.apis.meta import Conditions, Owners
from ocm_async.apis.record import (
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
from ocm_async.kube.resource import Resource

GROUP = "addon.open-cluster-management.io"
LIFECYCLE = f"{GROUP}/lifecycle"

_HUB_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client"


def _keep_relevant(annotations: Any) -> Any:
    if not isinstance(annotations, Mapping):
        return annotations
    return {key: value for key, value in annotations.items() if key.startswith((GROUP, OUR_PREFIX))}


# Only OCM's add-on annotations and our own. Patches go key by key, so the others are safe.
AddOnAnnotations = Annotated[SharedMap, BeforeValidator(_keep_relevant)]


def _uses_tokens(status: Any) -> bool:
    try:
        for entry in status.get("registrations") or ():
            if entry.get("type") == "kubeClient" and entry.get("kubeClient") is not None:  # v1beta1
                return bool(entry["kubeClient"].get("driver") == "token")
            if entry.get("signerName") == _HUB_CLIENT_SIGNER:  # v1alpha1
                return bool(status.get("kubeClientDriver") == "token")
    except (AttributeError, TypeError):
        raise ValueError("registrations must be a list of objects") from None
    return False


@record
class ManagedClusterAddOn(Object):
    """One add-on on one cluster. Its namespace is the cluster's name."""

    resource: ClassVar = Resource(
        GROUP,
        "v1beta1",
        "managedclusteraddons",
        "ManagedClusterAddOn",
        other_versions=("v1alpha1",),
    )
    required_on_create: ClassVar = {"spec": {}}

    annotations: AddOnAnnotations = at("metadata", "annotations", default=EMPTY)
    owners: Owners = at("metadata", "ownerReferences", default=())
    install_namespace: Word = at("spec", "installNamespace", default="")  # v1alpha1 only
    conditions: Conditions = at("status", "conditions", default=())
    uses_tokens: Annotated[bool, BeforeValidator(_uses_tokens)] = at(
        "status", default=False, write=False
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
