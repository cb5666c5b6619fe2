"""Which clusters an add-on is wanted on: the union of its Placements' decisions.

A Placement that does not exist chooses nothing, even if its decisions remain. Upstream says so
too, and any other rule would have one of us create what the other deletes.
"""

import re
from typing import NamedTuple

from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.cluster import PLACEMENT_LABEL, ManagedCluster, Placement, PlacementDecision
from ocm_async.apis.record import Key, Unreadable
from ocm_async.controllers.addon.sources import DEFINITIONS
from ocm_async.runtime.context import Context
from ocm_async.runtime.source import Source
from ocm_async.runtime.watches import Caches

PLACEMENTS = Source(Placement)
DECISIONS = Source(PlacementDecision, labels={PLACEMENT_LABEL: None})

# What can be both an object's name and the value of a decision's label.
_USABLE_NAME = re.compile(r"[a-z0-9][-.a-z0-9]{0,62}")


class Wanted(NamedTuple):
    clusters: set[str]
    unreadable: list[Unreadable]  # any of these might name more clusters


def installs(definition: ClusterManagementAddOn) -> bool:
    return definition.managed and definition.by_placement


def cached_wanted(definition: ClusterManagementAddOn, caches: Caches) -> Wanted:
    wanted = Wanted(set(), [])
    for ref in definition.placements:
        if caches.cached(PLACEMENTS).entry(ref.key):
            found = caches.cached(DECISIONS).lookup(_by_placement, ref.key)
            wanted.clusters.update(*(decision.clusters for decision in found.readable))
            wanted.unreadable.extend(
                each for each in found.unreadable if each.key.namespace == ref.namespace
            )
    return wanted


def is_wanted(definition: ClusterManagementAddOn, cluster: str, caches: Caches) -> bool:
    """`cached_wanted` for one cluster, at a cost that does not grow with the fleet."""
    choosing = _choosing(cluster, caches)
    return any(
        ref.key in choosing and caches.cached(PLACEMENTS).entry(ref.key)
        for ref in definition.placements
    )


async def live_wanted(definition: ClusterManagementAddOn, ctx: Context) -> set[str]:
    """Asks the server, and raises unless all of it could be read."""
    clusters: set[str] = set()
    for ref in dict.fromkeys(definition.placements):
        # The schema lets a reference hold any text, which is not always fit for a request.
        if all(map(_USABLE_NAME.fullmatch, ref.key)) and await ctx.read(Placement, ref.key):
            labels = {PLACEMENT_LABEL: ref.name}
            decisions = Source(PlacementDecision, namespace=ref.namespace, labels=labels)
            clusters.update(*(decision.clusters for decision in await ctx.read_all(decisions)))
    return clusters


def users_of_placement(placement: Placement, caches: Caches) -> list[Key]:
    return _users(placement.key, caches)


def users_of_decision(decision: PlacementDecision, caches: Caches) -> list[Key]:
    return [key for placement in _by_placement(decision) for key in _users(placement, caches)]


def wanted_on(cluster: ManagedCluster, caches: Caches) -> list[Key]:
    return [key for each in _choosing(cluster.name, caches) for key in _users(each, caches)]


def _choosing(cluster: str, caches: Caches) -> set[Key]:
    decisions = caches.cached(DECISIONS).lookup(_by_cluster, cluster).readable
    return {placement for decision in decisions for placement in _by_placement(decision)}


def _users(placement: Key, caches: Caches) -> list[Key]:
    return [it.key for it in caches.cached(DEFINITIONS).lookup(_by_reference, placement).readable]


def _by_reference(definition: ClusterManagementAddOn) -> list[Key]:
    return [ref.key for ref in definition.placements] if installs(definition) else []


def _by_placement(decision: PlacementDecision) -> tuple[Key]:
    return (Key(decision.namespace, decision.labels[PLACEMENT_LABEL]),)


def _by_cluster(decision: PlacementDecision) -> tuple[str, ...]:
    return decision.clusters
