"""The cluster API of Open Cluster Management."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from ocm_async.apis.addon import AddOnAnnotations
from ocm_async.apis.base.record import EMPTY, Object, Words, at, record
from ocm_async.kube.resource import Resource

GROUP = "cluster.open-cluster-management.io"
PLACEMENT_LABEL = f"{GROUP}/placement"


@record
class ManagedCluster(Object):
    resource: ClassVar = Resource(GROUP, "v1", "managedclusters", "ManagedCluster", False)
    metadata_only: ClassVar = True

    annotations: AddOnAnnotations = at("metadata", "annotations", default=EMPTY)


@record
class Placement(Object):
    resource: ClassVar = Resource(GROUP, "v1beta1", "placements", "Placement")
    metadata_only: ClassVar = True


def _cluster_names(decisions: Any) -> list[Any]:
    try:
        return [] if decisions is None else [each["clusterName"] for each in decisions]
    except (KeyError, TypeError):
        raise ValueError("must be a list of objects, each with a clusterName") from None


@record
class PlacementDecision(Object):
    """Part of what the Placement named by its label has chosen."""

    resource: ClassVar = Resource(GROUP, "v1beta1", "placementdecisions", "PlacementDecision")

    clusters: Annotated[Words, BeforeValidator(_cluster_names)] = at(
        "status", "decisions", default=(), write=False
    )
