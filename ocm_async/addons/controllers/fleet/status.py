"""A CMA's key: keep the fleet's machines up to date, and write the CMA's status in one patch."""

import math
from dataclasses import dataclass, replace

from ocm_async import clock
from ocm_async.addons.hub.desired import Hashes, obstacle_to_rollback, stored_entry
from ocm_async.addons.hub.fleet import Fleet, Lane
from ocm_async.addons.hub.sources import CMAS
from ocm_async.addons.hub.works import PROGRESSING
from ocm_async.addons.model import record as rollback
from ocm_async.addons.model import revision as references
from ocm_async.addons.model.record import ROLLED_BACK
from ocm_async.addons.model.rollout import BUSY, Phase, Rollout
from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.addon_configs import KNOWN_GOOD, InstallProgression
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import (
    Condition,
    Conditions,
    find_condition,
    with_condition,
    without_condition,
)
from ocm_async.runtime import Context, Result, Update, paced
from ocm_async.text import abridged

COUNT_PERIOD = 2.0  # seconds between writes that change nothing but counts
_BUSY_PER_COUNT_PERIOD, _LONGEST_COUNT_PERIOD = 30, 30.0  # a large wave takes long anyway
# While this key fails, its members cannot wake it. It must still see to their deadlines.
_LONGEST_SLEEP = 10.0


@dataclass
class _LastWrite:
    at: float = -math.inf


async def reconcile(ctx: Context) -> None:
    cma = ctx.cached(CMAS).get(ctx.key)
    if cma is None or not cma.managed:
        ctx.forget(Fleet)
        ctx.note("it is not a managed add-on")
        if cma and not cma.deleting:
            await _write(cma, _with_defaults(cma, Hashes(cma, ctx)), ctx)
        return
    fleet = ctx.state(Fleet)
    # A plan has no later pass, so it shows where the wait for a hash would end.
    touched = await fleet.refresh(cma, ctx, clock.wall(), patient=not ctx.dry_run)
    released = fleet.advance(fleet.lanes, clock.wall())
    async for cluster in paced((*sorted(released), *sorted(touched - released))):
        ctx.enqueue(Key(cluster, cma.name))
    busy = sum(lane.rollout.count(*BUSY) for lane in fleet.lanes)
    if (seconds := fleet.next_timer(clock.wall())) < math.inf or busy:
        ctx.requeue_after(min(seconds, _LONGEST_SLEEP))
    hashes = Hashes(cma, ctx)
    for lane in fleet.lanes:
        _tell(lane, fleet, hashes, ctx)
    entries = [
        _entry(cma, it.goal.placement, it, hashes) for it in fleet.lanes if it.goal.placement
    ]
    after = replace(_with_defaults(cma, hashes), progressions=tuple(entries))
    period = min(COUNT_PERIOD * max(1, busy / _BUSY_PER_COUNT_PERIOD), _LONGEST_COUNT_PERIOD)
    await _write(cma, after, ctx, period)


async def _write(
    cma: ClusterManagementAddOn,
    after: ClusterManagementAddOn,
    ctx: Context,
    period: float = COUNT_PERIOD,
) -> None:
    if after == cma:
        return
    last, now = ctx.state(_LastWrite), clock.monotonic()
    only_counts = _without_counts(after) == _without_counts(cma)
    if only_counts and now < last.at + period and not ctx.dry_run:
        ctx.requeue_after(last.at + period - now)
        return
    # On this very version: an add-on's own controller may have written a newer hash.
    outcome = await ctx.converge(Update(CMAS, cma, after, "reports on its configs and rollouts"))
    if outcome.result is Result.APPLIED:
        last.at = now
        if not only_counts:  # members act on a verdict only once it is stored
            ctx.enqueue(ctx.key)


def _with_defaults(cma: ClusterManagementAddOn, hashes: Hashes) -> ClusterManagementAddOn:
    wanted, _ = hashes.of(references.defaults_of(cma))
    return replace(
        cma,
        default_references=references.as_references(wanted, ()),
        progressions=cma.progressions if cma.by_placement else (),
    )


def _entry(
    cma: ClusterManagementAddOn, placement: Key, lane: Lane, hashes: Hashes
) -> InstallProgression:
    goal, rollout = lane
    stored = stored_entry(cma, placement)
    listed = references.as_references(goal.wanted, stored.config_references if stored else ())
    conditions = with_condition(stored.conditions if stored else (), progress_of(lane))
    good = rollback.known_good(stored)
    if rollout.complete and not (goal.verdict or goal.frozen):
        listed = tuple(replace(it, applied=it.desired, known_good=it.desired) for it in listed)
    if rollout.passed and not (goal.verdict or goal.frozen):
        good = goal.wanted
    verdict = goal.verdict and goal.verdict.condition
    if good and _must_roll_back(cma, lane) and not obstacle_to_rollback(good, goal.wanted, hashes):
        verdict = rollback.new_verdict(cma, goal.wanted, good, rollout.clusters[Phase.TIMED_OUT])
    kept = (
        verdict or cma.gated or rollback.rolls_back(cma) or find_condition(conditions, KNOWN_GOOD)
    )
    conditions = _set(
        conditions, KNOWN_GOOD, rollback.known_good_condition(good) if good and kept else None
    )
    return InstallProgression(
        namespace=placement.namespace,
        name=placement.name,
        config_references=listed,
        conditions=_set(conditions, ROLLED_BACK, verdict),
    )


def progress_of(lane: Lane) -> Condition:
    goal, rollout = lane
    if goal.verdict:
        return _progress_of_rollback(rollout, goal.verdict.text)
    done, timed_out = rollout.count(Phase.SUCCEEDED), rollout.count(Phase.TIMED_OUT, Phase.EXCUSED)
    how = "completed with no errors," if rollout.complete else "progressing...,"
    return Condition(
        type=PROGRESSING,
        status=str(not rollout.complete),
        reason="Completed" if rollout.complete else PROGRESSING,
        # Nothing but a timeout is ever a failure, so the other count is always 0.
        message=(
            f"selected clusters {len(rollout.members)}. configured addons "
            f"{done + rollout.count(*BUSY)}/{rollout.total} {how} 0 failed {timed_out} timeout."
        ),
    )


def _progress_of_rollback(rollout: Rollout, text: str) -> Condition:
    if failed := rollout.clusters[Phase.TIMED_OUT] | rollout.clusters[Phase.EXCUSED]:
        reason, text = "RollbackFailed", f"{text} {abridged(sorted(failed))} did not recover."
    else:
        reason = "RollingBack" if rollout.count(Phase.WAITING, *BUSY) else ROLLED_BACK
    return Condition(
        type=PROGRESSING, status=str(reason != ROLLED_BACK), reason=reason, message=text
    )


def _must_roll_back(cma: ClusterManagementAddOn, lane: Lane) -> bool:
    goal, rollout = lane
    return rollback.rolls_back(cma) and rollout.breached and not (goal.verdict or goal.frozen)


def troubles(lane: Lane, fleet: Fleet, hashes: Hashes) -> list[tuple[str, str]]:
    """What a person should know of this placement's rollout, each with its Event's reason."""
    goal, cma, found = lane.goal, fleet.cma, []
    if goal.problem:
        found.append(("RolloutFrozen", fleet.why_waiting(lane)))
    if goal.warning:
        found.append(("MandatoryGroupMissing", f"{goal.title}: {goal.warning}"))
    if goal.verdict:
        progress = progress_of(lane)
        failed = progress.reason == "RollbackFailed"
        message = progress.message if failed else goal.verdict.condition.message
        found.append(("RollbackFailed" if failed else ROLLED_BACK, f"{goal.title}: {message}"))
    elif _must_roll_back(cma, lane):
        good = rollback.known_good(stored_entry(cma, goal.placement))
        if obstacle := obstacle_to_rollback(good, goal.wanted, hashes):
            failed_on = abridged(sorted(lane.rollout.clusters[Phase.TIMED_OUT]))
            message = f"{goal.title} failed on {failed_on}, and cannot be rolled back: {obstacle}"
            found.append(("RolloutHalted", message))
    elif lane.rollout.halted and not goal.frozen:
        found.append(("RolloutHalted", fleet.why_waiting(lane)))
    return found


def _tell(lane: Lane, fleet: Fleet, hashes: Hashes, ctx: Context) -> None:
    ctx.note(f"{lane.goal.title}: {lane.goal.frozen or progress_of(lane).message}")
    for reason, message in troubles(lane, fleet, hashes):
        ctx.warn(reason, message)


def _set(conditions: Conditions, condition_type: str, wanted: Condition | None) -> Conditions:
    if wanted is None:
        return without_condition(conditions, condition_type)
    return with_condition(conditions, wanted)


def _without_counts(cma: ClusterManagementAddOn) -> object:
    return cma.default_references, [
        (
            entry.key,
            entry.config_references,
            [(it.status, it.reason) if it.type == PROGRESSING else it for it in entry.conditions],
        )
        for entry in cma.progressions
    ]
