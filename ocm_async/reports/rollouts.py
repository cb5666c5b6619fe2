"""An add-on's rollouts, as the operator's own model sees them.

A fleet's ManifestWorks can take gigabytes, so few or none are read. What they say of each cluster
is in the conditions of its ManagedClusterAddOn.
"""

from collections.abc import Iterable
from typing import Any

from ocm_async.addons.hub import configs, placements
from ocm_async.addons.hub.desired import Hashes
from ocm_async.addons.hub.fleet import Fleet
from ocm_async.addons.hub.sources import CLUSTER_STATES, CMAS, ROLLOUTS, SNAPSHOTS
from ocm_async.addons.model.outcome import TIMED_OUT, Phase
from ocm_async.addons.model.rollout import Seen
from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.addon_configs import ConfigId
from ocm_async.apis.base.record import UnreadableError
from ocm_async.apis.rollout import AddOnRollout
from ocm_async.runtime import Caches, Source

# What a rollout rests on, besides the add-on's own instances.
SHARED_SOURCES: tuple[Source[Any], ...] = (
    *(CMAS, CLUSTER_STATES, placements.PLACEMENTS, placements.DECISIONS),
    *(ROLLOUTS, SNAPSHOTS),
    *configs.HASHED.values(),
)


async def fleet_of(
    cma: ClusterManagementAddOn, caches: Caches, now: float, with_works_of: str = ""
) -> Fleet:
    """No rollout of it has been told that it is recorded, so none admits a cluster."""
    fleet = Fleet(lambda cluster: cluster == with_works_of)
    await fleet.refresh(cma, caches, now, lambda seconds: False, cma.was_restored)
    _time_out_absent(fleet, caches, now)
    return fleet


def _time_out_absent(fleet: Fleet, caches: Caches, now: float) -> None:
    """No object tells since when an MCA is missing, but the operator's count has its timeout."""
    stored = caches.cached(ROLLOUTS).entry(fleet.cma.key)
    late = sum(it.stages.count(Phase.ABSENT, *TIMED_OUT) for it in fleet.rollouts)
    told = stored.status if isinstance(stored, AddOnRollout) else None
    if told and told.addon_generation == fleet.cma.generation and told.failed >= late:
        for rollout in fleet.rollouts:
            absent, statuses = rollout.stages.clusters[Phase.ABSENT], rollout.stages.statuses
            events = [Seen(it, statuses[it]._replace(until=now), None) for it in absent]
            fleet.step(rollout, events, now)


def missing_configs(named: Iterable[ConfigId], hashes: Hashes) -> list[str]:
    """Return those of a template add-on whose objects do not exist, each by its kind and name."""
    return [configs.title_of(config) for config in named if _is_missing(config, hashes)]


def _is_missing(config: ConfigId, hashes: Hashes) -> bool:
    try:
        return hashes.computed(config) == ""
    except UnreadableError:
        return False
