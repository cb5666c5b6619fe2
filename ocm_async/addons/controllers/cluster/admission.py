"""A (cluster, add-on) key: report one member, and write that MCA's status in one patch."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ocm_async import clock
from ocm_async.addons.hub import configs, works
from ocm_async.addons.hub.fleet import Fleet, Lane, spec_of
from ocm_async.addons.hub.sources import ADDONS, CMAS
from ocm_async.addons.model import outcome as member
from ocm_async.addons.model.rollout import BUSY, Phase
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.addon_configs import ConfigReference
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import find_condition
from ocm_async.runtime import ApiError, Conflict, Context, Edit, Result, Update

Prepare = Callable[[ManagedClusterAddOn, Context], Awaitable[ManagedClusterAddOn]]

# Seconds for which a step on the way to completion goes unreported. A healthy cluster passes it.
STEP_WAIT = 3.0
_MEMBERS_PER_STEP_WAIT, _LONGEST_STEP_WAIT = 30, 300.0
_RECOUNT_DELAY = 1.0  # seconds
_GATEWAY_TIMEOUT = 504


@dataclass
class _Step:
    """A key's state: when it must report such a step."""

    due: float | None = None


async def reconcile(prepare: Prepare | None, ctx: Context) -> None:
    cluster, cma = ctx.key.namespace, ctx.cached(CMAS).get(Key("", ctx.key.name))
    if cma is None or not cma.managed:
        ctx.note("the add-on has no managed ClusterManagementAddOn")
        return
    # The CMA's key is due in both cases, and will bring this one back.
    if (fleet := ctx.state_of(cma.key, Fleet)) is None:
        return
    if not fleet.ready or (cma is not fleet.cma and spec_of(cma) != spec_of(fleet.cma)):
        fleet.deferred.add(cluster)
        ctx.enqueue(cma.key)
        return
    fleet.refused.discard(cluster)
    lane = _report(fleet, ctx)
    addon = ctx.cached(ADDONS).get(ctx.key)
    if addon is None or addon.deleting:
        fleet.sending.pop(cluster, None)
        ctx.note("the add-on is being deleted" if addon else "the add-on is not installed")
    elif lane and _has_slot(lane, fleet, cluster):
        if not fleet.is_reserved(cluster):
            await _admit(addon, lane, fleet, prepare, ctx)
            _report(fleet, ctx, last=True)
    else:
        was_sending = fleet.sending.pop(cluster, None) is not None
        if await _keep_status(addon, lane, fleet, ctx) or was_sending:
            _report(fleet, ctx, last=True)


def _report(fleet: Fleet, ctx: Context, last: bool = False) -> Lane | None:
    """Tell the machine how this member stands, and wake those whom that lets go on.

    After the `last` report of a pass, that includes the member itself.
    """
    cluster, addon, now = *ctx.key, clock.wall()
    before = [(it.rollout.members.get(cluster), it.rollout.complete) for it in fleet.lanes]
    lane = fleet.observe(cluster, ctx, now)
    released = fleet.advance([lane] if lane else fleet.lanes, now)
    for other in sorted(released if last else released - {cluster}):
        ctx.enqueue(Key(other, addon))
    after = [(it.rollout.members.get(cluster), it.rollout.complete) for it in fleet.lanes]
    if before != after or released:
        # The CMA's key keeps the timers and the counts. One run of it serves many members.
        at_once = [it[1] for it in before] != [it[1] for it in after]
        delay = 0.0 if at_once else min(_RECOUNT_DELAY, fleet.next_timer(now))
        ctx.enqueue(Key("", addon), after=delay)
    return lane


def _has_slot(lane: Lane, fleet: Fleet, cluster: str) -> bool:
    rollout = lane.rollout
    if lane.goal.frozen or rollout.members[cluster].phase is not Phase.ADMITTED:
        return False
    if rollout.halted:  # since the slot was given
        rollout.withdraw(cluster)
    return not rollout.halted


async def _admit(
    addon: ManagedClusterAddOn, lane: Lane, fleet: Fleet, prepare: Prepare | None, ctx: Context
) -> None:
    cluster, goal = addon.namespace, lane.goal
    situation = fleet.situation(addon, goal, ctx)
    after = _with_generations(member.admitted(situation, goal.strategy, clock.wall()), fleet, ctx)
    fleet.sending[cluster] = goal.target
    if prepare:
        after = await prepare(after, ctx)
    after = member.after_admission(after, situation, clock.wall())
    reason = f"{goal.title} is rolled back" if goal.verdict else f"admitted by {goal.title}"
    # On this very version: another could be paused, or want other configs.
    error = (await ctx.converge(Update(ADDONS, addon, after, reason))).error
    refused = isinstance(error, ApiError) and error.status != _GATEWAY_TIMEOUT
    if error is None or refused:  # else it may have been stored, and keeps its slot
        del fleet.sending[cluster]
    if refused and not isinstance(error, Conflict):
        fleet.refused.add(cluster)


async def _keep_status(
    addon: ManagedClusterAddOn, lane: Lane | None, fleet: Fleet, ctx: Context
) -> bool:
    """Returns whether anything was stored."""
    # An MCA that no placement selects only awaits its uninstall, and must not get the defaults.
    goal = lane.goal if lane and not lane.goal.frozen else None
    situation = fleet.situation(addon, goal, ctx)
    reason = _reason(lane, situation.waiting, fleet, ctx)
    ctx.note(reason)
    after = member.unadmitted_status(situation, clock.wall())
    if (ends := member.relapse_ends(after, situation, clock.wall())) < math.inf:
        ctx.requeue_after(ends - clock.wall())
    # A new MCA's first report goes with its admission, if that is only moments away.
    early = (lane is None or lane.goal.awaited) and not addon.conditions
    if after is addon or early:
        ctx.forget(_Step)
        return False
    if _is_passing_step(addon, after) and not ctx.dry_run:
        step, now = ctx.state(_Step), clock.monotonic()
        step.due = step.due or now + _step_wait(lane)
        if now < step.due:
            ctx.requeue_after(step.due - now)
            return False

    def edit(current: ManagedClusterAddOn) -> ManagedClusterAddOn:
        latest = fleet.situation(current, goal, ctx)
        wanted = after if current is addon else member.unadmitted_status(latest, clock.wall())
        return current if wanted is current else _with_generations(wanted, fleet, ctx)

    outcome = await ctx.converge(Edit(ADDONS, addon, edit, reason))
    if outcome.error is None:
        ctx.forget(_Step)
        if situation.waiting and not ctx.dry_run:
            fleet.told(clock.wall())
    return outcome.result in (Result.APPLIED, Result.PLANNED)


def _reason(lane: Lane | None, waiting: bool, fleet: Fleet, ctx: Context) -> str:
    if lane is None:
        return "no placement selects its cluster, so its configs are left as they are"
    phase = lane.rollout.members[ctx.key.namespace].phase
    if lane.goal.frozen or (phase is Phase.WAITING and ctx.dry_run):
        return fleet.why_waiting(lane)
    return f"it is {phase} in the rollout of {lane.goal.title}"


def _step_wait(lane: Lane | None) -> float:
    """A large wave is slow by its size alone. But a step must be seen well before a timeout."""
    if lane is None:
        return STEP_WAIT
    for_wave = STEP_WAIT * max(1, lane.rollout.count(*BUSY) / _MEMBERS_PER_STEP_WAIT)
    return min(for_wave, _LONGEST_STEP_WAIT, lane.goal.strategy.deadline / 10)


def _is_passing_step(stored: ManagedClusterAddOn, wanted: ManagedClusterAddOn) -> bool:
    """Whether all that changes is how far from complete its works are."""
    old, new = (find_condition(it.conditions, works.PROGRESSING) for it in (stored, wanted))
    if old is None or new is None or works.COMPLETED.reason in (old.reason, new.reason):
        return False
    others = [[it for it in each.conditions if it.type != old.type] for each in (stored, wanted)]
    same = others[0] == others[1] and stored.config_references == wanted.config_references
    return same and new.reason == works.PROGRESSING


def _with_generations(
    addon: ManagedClusterAddOn, fleet: Fleet, ctx: Context
) -> ManagedClusterAddOn:
    """They go along with a write that is needed anyway, and never cause one."""

    def observed(it: ConfigReference) -> ConfigReference:
        found = configs.find_config(it.id, ctx) if it.kind in configs.HASHED else None
        return replace(it, generation=found.generation) if found else it

    if not configs.is_template_addon(fleet.cma):
        return addon
    return replace(addon, config_references=tuple(map(observed, addon.config_references)))
