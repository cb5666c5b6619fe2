"""The steps that decide which configs a cluster gets, and when."""

from ocm_async import clock
from ocm_async.addons.hub import configs, works
from ocm_async.addons.hub.desired import Hashes, placement_refs
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES
from ocm_async.addons.model import record as rollback
from ocm_async.addons.model.rollout import BUSY, Phase
from ocm_async.addons.model.strategy import Type
from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.addon_configs import ConfigId
from ocm_async.reports.explain.case import (
    Case,
    Link,
    Links,
    broken,
    kubectl,
    ok,
    waiting,
    warning,
)
from ocm_async.reports.failures import said_by
from ocm_async.reports.rollouts import fleet_of, missing_configs, title_of
from ocm_async.text import abridged


async def configuration(case: Case) -> Links:
    cma, addon, caches = case.cma, case.addon, case.caches
    for config in _named_configs(case):
        if config.kind in configs.HASHED:
            await caches.read_one(case.server, configs.HASHED[config.kind], config.key)
    await case.read_works()
    if not (cma and cma.managed):
        return
    case.fleet = await fleet_of(cma, caches, clock.wall())
    case.lane = lane = case.fleet.observe(addon.namespace, caches, clock.wall())
    if lane is None:
        return
    wanted = case.fleet.situation(addon, lane.goal, caches).wanted or {}
    for config in wanted:
        yield ok("config", f"{title_of(config)}, from {_layer_of(config, case)}")
    if missing := missing_configs(wanted, Hashes(cma, caches)):
        fix = "Create it, or correct the reference to it."
        yield broken("config", "ConfigMissing", f"{missing[0]} does not exist", fix)
    progress = works.progress_of(addon, case.works, cma.gated)
    if progress.reason == "ConfigurationUnsupported" and addon.supported_configs:
        fix = f"Remove it from spec.configs of ManagedClusterAddOn {addon.key}."
        yield broken("config", "ConfigUnsupported", said_by(progress), fix)


def _named_configs(case: Case) -> set[ConfigId]:
    named = {it.id for it in case.addon.configs} | {it.id for it in case.addon.config_references}
    if cma := case.cma:
        named.update(it.id for it in cma.default_configs)
        named.update(it.id for each in cma.placements for it in each.configs)
        named.update(it for each in cma.progressions for it in rollback.known_good(each) or ())
    return named


def _layer_of(config: ConfigId, case: Case) -> str:
    assert case.cma is not None
    assert case.lane is not None
    goal = case.lane.goal
    if any(it.id == config for it in case.addon.configs):
        return "the ManagedClusterAddOn's own spec.configs"
    if config not in goal.wanted:
        return f"the last good version of {goal.title}"
    ref = next((it for it in placement_refs(case.cma) if it.key == goal.placement), None)
    placed = ref is not None and any(it.id == config for it in ref.configs)
    return goal.title if placed else "the ClusterManagementAddOn's defaults"


async def admission(case: Case) -> Links:
    if not (case.fleet and case.lane):
        return
    goal, cma = case.lane.goal, case.fleet.cma
    phase = case.lane.rollout.members[case.key.namespace].phase
    behind = case.fleet.situation(case.addon, goal, case.caches).waiting
    if goal.awaited and behind and not goal.problem:
        yield waiting("rollout", "Undecided", goal.awaited, "If this lasts, check the scheduler.")
    elif goal.problem:
        fix = f"Mend that: {kubectl('edit', 'clustermanagementaddon', cma.name)}"
        told = broken if behind else warning
        yield told("rollout", "Frozen", case.fleet.why_waiting(case.lane), fix)
    elif phase is Phase.WAITING:
        yield await _why_waiting(case, cma)
    elif phase is Phase.OFFLINE and behind:
        yield warning("rollout", "ClusterOffline", "it keeps its configs until it is back online")
    elif phase in (Phase.TIMED_OUT, Phase.EXCUSED):
        yield warning("rollout", "TimedOut", f"it ran past the progressDeadline of {goal.title}")
    elif not behind:
        yield ok("rollout", "it has been given these configs")


async def _why_waiting(case: Case, cma: ClusterManagementAddOn) -> Link:
    assert case.lane is not None
    cluster, now = case.key.namespace, clock.wall()
    turn = waiting("rollout", "NotAdmitted", "it is its turn, but it has not been admitted yet")
    if case.lane.goal.strategy.type is Type.ALL:
        return turn
    await case.read_other_instances()
    await case.caches.read(case.server, CLUSTER_STATES, CLUSTER_STATES)
    own = {it.kind for each in case.caches.cached(ADDONS).all().readable for it in each.configs}
    for kind, source in configs.HASHED.items():
        if kind in own:
            await case.caches.read(case.server, source, source)
    fleet = await fleet_of(cma, case.caches, now)
    lane = fleet.observe(cluster, case.caches, now)
    if lane is None or lane.rollout.members[cluster].phase is not Phase.WAITING:
        return turn  # it was admitted between our reads
    if cluster in lane.rollout.admit(now):
        return turn
    message, status = fleet.why_waiting(lane), f"ocm-async status {cma.name}"
    if lane.rollout.halted:
        first = min(lane.rollout.clusters[Phase.TIMED_OUT])
        fix = f"Mend that, or change the configs. To see why: ocm-async explain {first} {cma.name}"
        return broken("rollout", "Halted", message, fix)
    group = lane.rollout.current_group()
    ahead = [
        name
        for name, it in lane.rollout.members.items()
        if it.group == group and it.phase in (Phase.ABSENT, *BUSY)
    ]
    message += f", behind {abridged(sorted(ahead))}" if ahead else ""
    return waiting("rollout", "WaitingForSlot", message, f"To follow it: {status} --watch")


async def outcome(case: Case) -> Links:
    """It runs well. But it may not be the version that was asked for, or not for long enough."""
    if not (case.fleet and case.lane):
        return
    goal, member = case.lane.goal, case.lane.rollout.members[case.key.namespace]
    if goal.verdict:
        fix = "Change the configs, or try again as it says."
        yield broken("rollout", "RolledBack", said_by(goal.verdict.condition), fix)
    elif member.phase is Phase.SOAKING and member.then is Phase.SUCCEEDED:
        left = max(1, round(member.until - clock.wall()))
        yield waiting("rollout", "Soaking", f"minSuccessTime has {left} s left", "Wait.")
    elif member.phase is not Phase.SUCCEEDED:
        progress = works.progress_of(case.addon, case.works, case.fleet.cma.gated)
        done = progress is works.COMPLETED
        message = "its completion has not been recorded yet" if done else said_by(progress)
        yield waiting("rollout", "Progressing", message)
