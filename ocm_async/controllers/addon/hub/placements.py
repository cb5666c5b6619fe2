"""Which clusters an add-on is wanted on: the union of its Placements' decisions.

A Placement that does not exist chooses nothing, even if its decisions remain. Upstream says so
too, and any other rule would have one of us create what the other deletes.
"""

import re
from typing import NamedTuple

from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.base.record import Key, Unreadable, UnreadableError
from ocm_async.apis.cluster import PLACEMENT_LABEL, ManagedCluster, Placement, PlacementDecision
from ocm_async.controllers.addon.hub.sources import CMAS
from ocm_async.runtime import Caches, Context, Source

PLACEMENTS = Source(Placement)
DECISIONS = Source(PlacementDecision, labels={PLACEMENT_LABEL: None})


_NAMESPACE = re.compile(r"[-a-z0-9]{1,63}")


class Wanted(NamedTuple):
    clusters: set[str]
    unreadable: list[Unreadable]  # any of these might name more clusters


def installs(cma: ClusterManagementAddOn) -> bool:
    return cma.managed and cma.by_placement


def cached_wanted(cma: ClusterManagementAddOn, caches: Caches) -> Wanted:
    wanted = Wanted(set(), [])
    for ref in cma.placements:
        if caches.cached(PLACEMENTS).entry(ref.key):
            found = caches.cached(DECISIONS).lookup(_by_placement, ref.key)
            wanted.clusters.update(*(decision.clusters for decision in found.readable))
            wanted.unreadable.extend(
                each for each in found.unreadable if each.key.namespace == ref.namespace
            )
    return wanted


def is_wanted(cma: ClusterManagementAddOn, cluster: str, caches: Caches) -> bool:
    """`cached_wanted` for one cluster, at a cost that does not grow with the fleet."""
    choosing = _choosing(cluster, caches)
    return any(
        ref.key in choosing and caches.cached(PLACEMENTS).entry(ref.key) for ref in cma.placements
    )


async def live_wanted(cma: ClusterManagementAddOn, ctx: Context) -> set[str]:
    """Asks the server, in two lists however many Placements there are. Raises on any doubt."""
    named = {ref.key for ref in cma.placements}
    namespaces = {key.namespace for key in named}
    if not named:
        return set()
    # The schema lets a reference hold any text, which is not always fit for a request.
    within = (
        min(namespaces) if len(namespaces) == 1 and _NAMESPACE.fullmatch(min(namespaces)) else ""
    )
    found = await ctx.read_all(Source(Placement, namespace=within))
    existing = named & ({it.key for it in found.readable} | {it.key for it in found.unreadable})
    decisions = await ctx.read_all(
        Source(PlacementDecision, namespace=within, labels={PLACEMENT_LABEL: None})
    )
    for unreadable in decisions.unreadable:
        if unreadable.key.namespace in namespaces:
            raise UnreadableError(unreadable)
    chosen = (each for each in decisions.readable if _by_placement(each)[0] in existing)
    return {cluster for decision in chosen for cluster in decision.clusters}


def users_of_placement(placement: Placement, caches: Caches) -> list[Key]:
    return _users(placement.key, caches)


def users_of_decision(decision: PlacementDecision, caches: Caches) -> list[Key]:
    return [key for placement in _by_placement(decision) for key in _users(placement, caches)]


def wanted_on(cluster: ManagedCluster, caches: Caches) -> list[Key]:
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
