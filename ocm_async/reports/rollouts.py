"""An add-on's rollouts, as the controller's own machines see them, without reading its works.

A fleet's ManifestWorks can take gigabytes. What they say of each cluster's progress is in its
ManagedClusterAddOn, whichever manager runs.
"""

from collections.abc import Iterable
from typing import Any

from ocm_async.addons.hub import configs, placements, works
from ocm_async.addons.hub.desired import Hashes
from ocm_async.addons.hub.fleet import Fleet, Lane
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS
from ocm_async.addons.model import revision as references
from ocm_async.addons.model.outcome import seconds_of
from ocm_async.addons.model.rollout import Member, Phase
from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.addon_configs import ConfigId
from ocm_async.apis.base.record import Key, UnreadableError
from ocm_async.apis.meta import find_condition
from ocm_async.runtime import Caches, Source

# What a rollout rests on, besides the add-on's own instances.
SHARED_SOURCES: tuple[Source[Any], ...] = (
    *(CMAS, CLUSTER_STATES, placements.PLACEMENTS, placements.DECISIONS),
    *configs.HASHED.values(),
)


async def fleet_of(cma: ClusterManagementAddOn, caches: Caches, now: float) -> Fleet:
    fleet = Fleet()
    await fleet.refresh(cma, caches, now, patient=False)
    for lane in fleet.lanes:
        if lane.goal.strategy.soak:
            _time_the_soaks(lane, fleet, caches, now)
    return fleet


def _time_the_soaks(lane: Lane, fleet: Fleet, caches: Caches, now: float) -> None:
    """The machine would ask the works whether a member is still complete."""
    for cluster, member in list(lane.rollout.members.items()):
        addon = caches.cached(ADDONS).entry(Key(cluster, fleet.cma.name))
        progress = find_condition(getattr(addon, "conditions", ()), works.PROGRESSING)
        passed_over = member.phase in (Phase.TAKEN, Phase.TERMINATING, Phase.WAITING)
        if passed_over or not progress or progress.reason != works.COMPLETED.reason:
            continue
        try:
            stored = caches.cached(ADDONS).get(Key(cluster, fleet.cma.name))
            it = stored and fleet.situation(stored, lane.goal, caches)
        except UnreadableError:
            continue
        if it and not it.waiting and references.are_applied(it.addon.config_references):
            until = seconds_of(progress.last_transition_time, now) + lane.goal.strategy.soak
            lane.rollout.put(
                cluster, Member(member.group, Phase.SOAKING, until, Phase.SUCCEEDED), now
            )


def missing_configs(named: Iterable[ConfigId], hashes: Hashes) -> list[str]:
    """Those that a template add-on cannot be deployed without, each by its kind and name."""
    return [title_of(config) for config in named if _is_missing(config, hashes)]


def title_of(config: ConfigId) -> str:
    known = configs.HASHED.get(config.kind)
    return f"{known.kind.resource.kind} {config.key}" if known else str(config)


def _is_missing(config: ConfigId, hashes: Hashes) -> bool:
    try:
        return hashes.computed(config) == ""
    except UnreadableError:
        return False
