"""The fleet's key for rollouts: follow the spec, store the record, and then let clusters go on."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ocm_async import clock
from ocm_async.addons.controllers.fleet import actions, contents, leases, snapshots, status
from ocm_async.addons.controllers.fleet.summary import LARGE_HUB
from ocm_async.addons.controllers.keys import ROLLOUT, addon_of
from ocm_async.addons.hub import unknown_fields
from ocm_async.addons.hub.fleet import Fleet
from ocm_async.addons.hub.rendering import (
    BAD_INPUT,
    missed_corrections,
    recipe_of_revision,
    rendered,
)
from ocm_async.addons.hub.restores import is_restoring
from ocm_async.addons.hub.sources import CLUSTER_STATES, CMAS, ROLLOUTS, is_ocm_1_4
from ocm_async.addons.model.outcome import BUSY, Runs
from ocm_async.addons.model.record import entry_of, with_revision
from ocm_async.addons.model.rollout import Recorded, Rollout
from ocm_async.addons.render.caveats import caveats
from ocm_async.addons.render.differences import how_to_correct
from ocm_async.apis.addon import RECORDED_FOR, ClusterManagementAddOn
from ocm_async.apis.base.record import FrozenMap, Key
from ocm_async.apis.rollout import AddOnRollout, RolloutRecord
from ocm_async.apis.work import AS_OCM, RENDERING
from ocm_async.runtime import Context, Edit, Present, Priority, Result, wait_for_turn

# While this key fails, its clusters cannot wake it. It must still see to their deadlines.
_LONGEST_SLEEP = 10.0
_MOST_CAVEATS = 5


@dataclass
class Waitlist:
    """The key's state: clusters whose keys could do nothing, and must be woken when they can."""

    # Their rollout was frozen or unrecorded.
    for_activity: dict[str, Priority] = field(default_factory=dict)
    for_stable: set[str] = field(default_factory=set)  # new or broken ones, which may yet get it


class _Compared(set[int]):
    """The key's state: the revisions whose caveats have been worked out."""


class _Missed(dict[int, list[str]]):
    """The key's state: the corrections that each inherited revision would get."""


async def reconcile(restore_window: float, ctx: Context) -> None:
    if len(ctx.cached(CLUSTER_STATES)) >= LARGE_HUB and ctx.state_of(ctx.key, Fleet) is None:
        await wait_for_turn()  # a first pass reads what every cluster runs
    cma = ctx.cached(CMAS).get(Key("", addon_of(ctx.key)))
    await snapshots.forget_deleted_addon(cma, restore_window, ctx)
    if cma:
        marked = partial(ClusterManagementAddOn.for_release, since_1_4=is_ocm_1_4(ctx))
        reason = "OCM 1.4 and later manage every add-on, whatever its lifecycle annotation says"
        cma = (await ctx.converge(Edit(CMAS, cma, marked, reason))).unwrap()
    if cma is None or not cma.managed:
        ctx.forget(Fleet)
        ctx.note("it is not a managed add-on")
        if cma and not cma.deleting:
            await status.write_defaults(cma, ctx)
        return
    for message in unknown_fields.of_definition(cma, ctx):
        ctx.warn("UnknownField", f"{message}; {unknown_fields.REMEDY}")
    fleet, waitlist = ctx.state(Fleet), ctx.state(Waitlist)
    restoring = is_restoring(cma, restore_window, ctx)
    try:
        stored = await _advance(fleet, cma, restoring, ctx)
    finally:
        _release(fleet, waitlist)
        wake(fleet, ctx)
        _come_back(fleet, ctx)
    if stored is None:
        return
    await status.write(fleet, stored, ctx)
    await actions.answer(cma, stored.spec, ctx)
    await _warn_of_missed_corrections(cma, stored.spec, ctx)
    if not restoring:
        reason = "lets a restored add-on wait for its AddOnRollout"
        await ctx.converge(Edit(CMAS, cma, _marked_as_recorded, reason))
        await snapshots.sweep(cma.name, stored.spec, restore_window, ctx)


def wake(fleet: Fleet, ctx: Context, but: str = "") -> None:
    """Enqueue the clusters that the fleet has admitted or moved.

    Admissions come after live changes, so that a failure is heard of before more are exposed. They
    take turns with other add-ons' admissions. A rollback passes all of those.

    A key that had to wait gets its earlier priority back. An edit wakes a whole fleet of keys that
    write nothing, and among the admissions each would cost its add-on a turn.
    """
    wanted = {it: _priority_of_admission(it, fleet) for it in fleet.admitted}
    wanted |= {it: fleet.woken[it] for it in sorted(fleet.woken.keys() - wanted.keys())}
    fleet.admitted, fleet.woken = [], {}
    wanted.pop(but, None)
    for cluster, priority in wanted.items():
        ctx.enqueue(Key(cluster, addon_of(ctx.key)), even_if_failing=True, priority=priority)


def _priority_of_admission(cluster: str, fleet: Fleet) -> Priority:
    rollout = fleet.rollout_of(cluster)
    if rollout and rollout.plan.rolled_back:
        has_bad_version = rollout.stages.statuses[cluster].runs is Runs.ABANDONED
        return Priority.EMERGENCY if has_bad_version else Priority.URGENT
    return Priority.URGENT


async def _advance(
    fleet: Fleet, cma: ClusterManagementAddOn, restoring: bool, ctx: Context
) -> AddOnRollout | None:
    """Return the record as it is stored, or None if that must wait or has failed."""
    planner = fleet.planner
    await fleet.refresh(cma, ctx, clock.wall(), ctx.waits, restoring)
    if not planner.may_store:
        status.tell(fleet, ctx)
        return None
    earlier = planner.snapshot_error
    planner.snapshot_error = await snapshots.take_shared(cma, planner.record, ctx)
    # A snapshot or a Lease that cannot be read holds up nothing else, such as a rollback.
    with ctx.step(ROLLOUT):
        await contents.follow_record(cma.name, planner.record, ctx)
        await _note_caveats(fleet, ctx)
    with ctx.step(ROLLOUT):
        await leases.confirm(fleet, ctx)
    if planner.conclude(cma, fleet.rollouts, clock.wall()) or planner.snapshot_error != earlier:
        await fleet.refresh(cma, ctx, clock.wall(), ctx.waits, restoring)
    planner.note_evidence(cma, fleet.rollouts)
    evidence = [(it, it.evidence) for it in fleet.rollouts]
    planner.sent = planner.record
    reason = "records its revisions, and how far each has come"
    outcome = await ctx.converge(
        Present(ROLLOUTS, AddOnRollout(name=cma.name, spec=planner.sent), reason)
    )
    if outcome.error:
        return None
    for rollout, recorded in evidence if outcome.result is not Result.PAUSED else ():
        fleet.step(rollout, [Recorded(recorded)], clock.wall())
        if not rollout.is_recorded or rollout.has_passed or rollout.must_roll_back:
            ctx.enqueue(ctx.key, priority=Priority.EMERGENCY)
    return outcome.object


async def _note_caveats(fleet: Fleet, ctx: Context) -> None:
    compared, planner = ctx.state(_Compared), fleet.planner
    for plan in (it.plan for it in fleet.rollouts if not it.plan.settled):
        entry = entry_of(planner.record, plan.name)
        stable, update = (planner.record.revision(it) for it in (entry.stable, entry.update))
        if stable is None or update is None or update.number in compared:
            continue
        with suppress(*BAD_INPUT):  # the first cluster reports that
            old, new = (recipe_of_revision(fleet.cma.name, it, ctx) for it in (stable, update))
            if old and new:
                compared.add(update.number)
                found = caveats(
                    await rendered(old, "CLUSTER"), await rendered(new, "CLUSTER"), plan.rolls_back
                )
                planner.record = with_revision(
                    planner.record, update.number, caveats=tuple(found)[:_MOST_CAVEATS]
                )


async def _warn_of_missed_corrections(
    cma: ClusterManagementAddOn, record: RolloutRecord, ctx: Context
) -> None:
    missed = ctx.state(_Missed)
    for revision in (record.revision(it.stable) for it in record.placements if not it.update):
        if revision is None or revision.rendering != AS_OCM or RENDERING in cma.annotations:
            continue
        with suppress(*BAD_INPUT):  # its clusters report that
            if revision.number not in missed and (
                recipe := recipe_of_revision(cma.name, revision, ctx)
            ):
                missed[revision.number] = await missed_corrections(recipe)
        if found := missed.get(revision.number):
            ctx.warn("CorrectionsAvailable", how_to_correct(cma.name, found))


def _release(fleet: Fleet, waitlist: Waitlist) -> None:
    def rollouts_of(waiting: Iterable[str], among: list[Rollout]) -> dict[str, Rollout]:
        found = ((it, fleet.rollout_of(it)) for it in (waiting if among else ()))
        return {cluster: it for cluster, it in found if it and it in among}

    active = [it for it in fleet.rollouts if it.is_active]
    for cluster in rollouts_of(waitlist.for_activity, active):
        fleet.wake([cluster], waitlist.for_activity.pop(cluster))
    offered = rollouts_of(waitlist.for_stable, [it for it in active if it.offers_stable])
    given = {cluster for cluster, it in offered.items() if it.gives_stable(cluster)}
    fleet.wake(given)
    waitlist.for_stable -= given


def _come_back(fleet: Fleet, ctx: Context) -> None:
    left = fleet.next_timer() - clock.wall()
    if any(it.stages.count(*BUSY) or not it.is_recorded for it in fleet.rollouts):
        left = min(left, _LONGEST_SLEEP)
    if left < math.inf:
        ctx.requeue_after(max(0.0, left))


def _marked_as_recorded(cma: ClusterManagementAddOn) -> ClusterManagementAddOn:
    if cma.annotations.get(RECORDED_FOR) == cma.uid:
        return cma
    return replace(cma, annotations=FrozenMap({**cma.annotations, RECORDED_FOR: cma.uid}))
