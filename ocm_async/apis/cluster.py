"""The cluster API of Open Cluster Management."""

from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from ocm_async.apis.addon import AddOnAnnotations
from ocm_async.apis.base.record import EMPTY, Object, Part, Word, Words, at, record
from ocm_async.kube.resource import Json, Resource

GROUP = "cluster.open-cluster-management.io"
PLACEMENT_LABEL = f"{GROUP}/placement"
GROUP_INDEX_LABEL = f"{GROUP}/decision-group-index"
GROUP_NAME_LABEL = f"{GROUP}/decision-group-name"
CLUSTER_LEASE = "managed-cluster-lease"  # in each cluster's namespace
IMAGE_REGISTRIES = "open-cluster-management.io/image-registries"

_AVAILABLE = "ManagedClusterConditionAvailable"
_OFFLINE_TAINTS = (f"{GROUP}/unreachable", f"{GROUP}/unavailable")
_SATISFIED, _MISCONFIGURED = "PlacementSatisfied", "PlacementMisconfigured"
_LONGEST_MESSAGE = 300


@record
class ManagedCluster(Object):
    resource: ClassVar = Resource(GROUP, "v1", "managedclusters", "ManagedCluster", False)
    metadata_only: ClassVar = True

    annotations: AddOnAnnotations = at("metadata", "annotations", default=EMPTY)


def _availability(field: str, conditions: Any) -> Any:
    try:
        found = (it.get(field, "") for it in conditions or () if it["type"] == _AVAILABLE)
        return next(found, "")
    except (AttributeError, KeyError, TypeError):
        raise ValueError("must be a list of conditions") from None


def _has_offline_taint(taints: Any) -> bool:
    try:
        return any(taint["key"] in _OFFLINE_TAINTS for taint in taints or ())
    except (KeyError, TypeError):
        raise ValueError("must be a list of taints") from None


@record
class ManagedClusterState(Object):
    """More of a ManagedCluster than its metadata, for the controllers that need the whole of it."""

    resource: ClassVar = ManagedCluster.resource

    annotations: AddOnAnnotations = at("metadata", "annotations", default=EMPTY, write=False)
    image_registries: Word = at(
        "metadata", "annotations", IMAGE_REGISTRIES, default="", write=False
    )
    # True, False or Unknown; empty until the cluster has joined.
    available: Annotated[Word, BeforeValidator(partial(_availability, "status"))] = at(
        "status", "conditions", default="", write=False
    )
    available_since: Annotated[
        str, BeforeValidator(partial(_availability, "lastTransitionTime"))
    ] = at("status", "conditions", default="", write=False)
    has_offline_taint: Annotated[bool, BeforeValidator(_has_offline_taint)] = at(
        "spec", "taints", default=False, write=False
    )

    @property
    def offline(self) -> bool:
        """The taints outlast the condition by a moment, and the scheduler goes by them."""
        return self.available in ("False", "Unknown") or self.has_offline_taint


@record
class DecisionGroup(Part):
    decision_group_index: int = 0
    decision_group_name: Word = ""
    cluster_count: int = 0


@record
class Placement(Object):
    resource: ClassVar = Resource(GROUP, "v1beta1", "placements", "Placement")

    clusters_per_group: int | str = at(
        "spec",
        "decisionStrategy",
        "groupStrategy",
        "clustersPerDecisionGroup",
        default=0,
        write=False,
    )
    selected: int = at("status", "numberOfSelectedClusters", default=0, write=False)
    groups: tuple[DecisionGroup, ...] | None = at(
        "status", "decisionGroups", default=None, write=False
    )
    # The reason of the condition PlacementSatisfied. None until the scheduler has dealt with it.
    verdict: Word | None = at("verdict", default=None, write=False)
    # Why the scheduler could not choose. It empties the decisions then, which means nothing.
    error: str = at("error", default="", write=False)

    @classmethod
    def prepared(cls, body: Json) -> Json:
        status = body.get("status") or {}
        conditions = {each.get("type"): each for each in status.get("conditions") or ()}
        satisfied, misconfigured = conditions.get(_SATISFIED), conditions.get(_MISCONFIGURED, {})
        verdict = None if satisfied is None else satisfied.get("reason", "")
        failure = None
        if misconfigured.get("status") == "True":
            failure = misconfigured
        # Without an error, a choice of no cluster at all has another reason.
        elif verdict == "NotAllDecisionsScheduled" and not status.get("numberOfSelectedClusters"):
            failure = satisfied
        error = (failure.get("message") or "no cause is given") if failure else ""
        return body | {"verdict": verdict, "error": error[:_LONGEST_MESSAGE]}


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
    has_status: Annotated[bool, BeforeValidator(bool)] = at("status", default=False, write=False)
