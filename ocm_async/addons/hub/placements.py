"""Which clusters an add-on is wanted on: the union of its Placements' decisions.

A Placement that does not exist chooses nothing, even if its decisions remain. Upstream says so
too, and any other rule would have one of us create what the other deletes. Whether an empty choice
can be believed is another matter, which a Placement's `Stage` tells.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from ocm_async.addons.hub.sources import CMAS
from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.addon_configs import PlacementRef
from ocm_async.apis.base.record import Key, Object, R, Unreadable
from ocm_async.apis.cluster import PLACEMENT_LABEL, Placement, PlacementDecision
from ocm_async.runtime import Caches, Context, Listing, Source, Store

PLACEMENTS = Source(Placement)
DECISIONS = Source(PlacementDecision, labels={PLACEMENT_LABEL: None})


_NAMESPACE = re.compile(r"[-a-z0-9]{1,63}")


# The scheduler's reasons for choosing nothing before it has looked at any cluster.
UNBOUND = ("NoManagedClusterSetBindings", "NoIntersection")
_NO_CLUSTERS = (*UNBOUND, "AllManagedClusterSetsEmpty")


class Stage(Enum):
    """How far a Placement has come. A restore brings it back through these, in any order."""

    MISSING = auto()
    UNDECIDED = auto()  # the scheduler has yet to write all of its choice, or could not make one
    WITHOUT_CLUSTERS = auto()  # its cluster sets, their bindings or their members are missing
    DECIDED = auto()


class Standing(NamedTuple):
    stage: Stage
    clusters: set[str]
    error: str = ""  # why the scheduler could not choose


class Choice(NamedTuple):
    clusters: set[str]
    placements: dict[Key, Standing]
    unreadable: list[Unreadable]  # any of these might name more clusters


def installs(cma: ClusterManagementAddOn) -> bool:
    return cma.managed and cma.by_placement


def stage_of(placement: Placement | None, decisions: Sequence[PlacementDecision]) -> Stage:
    """The scheduler always keeps a decision, and writes the Placement's status last.

    It writes no status on a new decision that is empty.
    """
    if placement is None:
        return Stage.MISSING
    if placement.error or placement.selected > sum(len(each.clusters) for each in decisions):
        return Stage.UNDECIDED
    if placement.verdict is not None:
        return Stage.WITHOUT_CLUSTERS if placement.verdict in _NO_CLUSTERS else Stage.DECIDED
    made = decisions and all(decision.has_status for decision in decisions)
    return Stage.DECIDED if made else Stage.UNDECIDED


def is_undecided(placement: Key, caches: Caches) -> bool:
    """Whether it exists, but its decisions are not made yet or not all there. Raises on doubt."""
    decisions = decisions_of(placement, caches.cached(DECISIONS)).complete()
    return stage_of(caches.cached(PLACEMENTS).get(placement), decisions) is Stage.UNDECIDED


def why_undecided(placement: Key, error: str) -> str:
    state = f"cannot be scheduled ({error})" if error else "has not been decided yet"
    return f"Placement {placement} {state}"


def clusters_of(decisions: Sequence[PlacementDecision]) -> set[str]:
    return {cluster for decision in decisions for cluster in decision.clusters}


def decisions_of(placement: Key, decisions: Store[PlacementDecision]) -> Listing[PlacementDecision]:
    found = decisions.lookup(_by_placement, placement)
    nearby = [each for each in found.unreadable if each.key.namespace == placement.namespace]
    return Listing(found.readable, nearby)


def cached_choice(cma: ClusterManagementAddOn, caches: Caches) -> Choice:
    return _choice(cma, caches.cached(PLACEMENTS), caches.cached(DECISIONS))


def _choice(
    cma: ClusterManagementAddOn, placements: Store[Placement], decisions: Store[PlacementDecision]
) -> Choice:
    choice = Choice(set(), {}, [])
    for ref in cma.placements:
        placement, found = placements.entry(ref.key), decisions_of(ref.key, decisions)
        clusters = clusters_of(found.readable if placement else ())
        choice.clusters.update(clusters)
        choice.unreadable.extend(found.unreadable if placement else ())
        if isinstance(placement, Unreadable):
            choice.unreadable.append(placement)
        else:
            stage, error = stage_of(placement, found.readable), placement.error if placement else ""
            choice.placements[ref.key] = Standing(stage, clusters, error)
    return choice


def is_wanted(cma: ClusterManagementAddOn, cluster: str, caches: Caches) -> bool:
    """`cached_choice` for one cluster, at a cost that does not grow with the fleet."""
    choosing = _choosing(cluster, caches)
    return any(
        ref.key in choosing and caches.cached(PLACEMENTS).entry(ref.key) for ref in cma.placements
    )


def last_to_choose(
    cma: ClusterManagementAddOn, cluster: str, caches: Caches
) -> PlacementRef | None:
    """The placement whose configs the cluster gets."""
    choosing = _choosing(cluster, caches)
    return next((ref for ref in reversed(cma.placements) if ref.key in choosing), None)


async def live_choice(cma: ClusterManagementAddOn, ctx: Context) -> Choice:
    """Asks the server, in two lists however many Placements there are."""
    if not (namespaces := {ref.namespace for ref in cma.placements}):
        return Choice(set(), {}, [])
    # The schema lets a reference hold any text, which is not always fit for a request.
    within = (
        min(namespaces) if len(namespaces) == 1 and _NAMESPACE.fullmatch(min(namespaces)) else ""
    )
    placements = await ctx.read_all(Source(Placement, namespace=within))
    decisions = await ctx.read_all(
        Source(PlacementDecision, namespace=within, labels={PLACEMENT_LABEL: None})
    )
    return _choice(cma, _as_store(placements), _as_store(decisions))


def _as_store(listing: Listing[R]) -> Store[R]:
    store = Store[R]()
    for each in listing.readable:
        store.put(each.key, each)
    for unreadable in listing.unreadable:
        store.put(unreadable.key, unreadable)
    return store


def users_of_placement(placement: Placement, caches: Caches) -> list[Key]:
    return _users(placement.key, caches)


def users_of_decision(decision: PlacementDecision, caches: Caches) -> list[Key]:
    return [key for placement in _by_placement(decision) for key in _users(placement, caches)]


def wanted_on(cluster: Object, caches: Caches) -> list[Key]:
    users = (key for each in _choosing(cluster.name, caches) for key in _users(each, caches))
    return [Key(cluster.name, user.name) for user in users]


def _choosing(cluster: str, caches: Caches) -> set[Key]:
    decisions = caches.cached(DECISIONS).lookup(_by_cluster, cluster).readable
    return {placement for decision in decisions for placement in _by_placement(decision)}


def _users(placement: Key, caches: Caches) -> list[Key]:
    return [it.key for it in caches.cached(CMAS).lookup(_by_reference, placement).readable]


def _by_reference(cma: ClusterManagementAddOn) -> list[Key]:
    return [ref.key for ref in cma.placements] if installs(cma) else []


def _by_placement(decision: PlacementDecision) -> tuple[Key]:
    return (Key(decision.namespace, decision.labels[PLACEMENT_LABEL]),)


def _by_cluster(decision: PlacementDecision) -> tuple[str, ...]:
    return decision.clusters
