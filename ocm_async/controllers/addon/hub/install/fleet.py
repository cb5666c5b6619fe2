"""A CMA's key: which clusters must get the add-on, and which may lose it."""

import time
from collections.abc import Sequence, Set

import structlog

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import Key, UnreadableError
from ocm_async.controllers.addon.hub import placements
from ocm_async.controllers.addon.hub.install import brake
from ocm_async.controllers.addon.hub.install.brake import BrakeDecision, Removals, fingerprint
from ocm_async.controllers.addon.hub.install.state import Policy, Uninstalls
from ocm_async.controllers.addon.hub.placements import installs
from ocm_async.controllers.addon.hub.sources import ADDONS, CMAS
from ocm_async.runtime import Context, Result, Update

log = structlog.get_logger()


async def reconcile(policy: Policy, ctx: Context) -> None:
    cma, state = ctx.cached(CMAS).get(ctx.key), ctx.state(Uninstalls)
    if cma is None or not installs(cma):
        await _stand_down(cma, state, ctx)
        return
    wanted, unreadable = placements.cached_wanted(cma, ctx)
    found = ctx.cached(ADDONS).named(cma.name)
    # A terminating or unreadable add-on holds its name, and is neither created nor deleted.
    taken = {addon.namespace for addon in found.readable}
    taken |= {addon.key.namespace for addon in found.unreadable}
    installed = [addon for addon in found.readable if not addon.deleting]
    now = time.monotonic()
    state.update(installed, set() if unreadable else taken - wanted, policy, now)
    ctx.note(f"its placements choose {len(wanted)} clusters")
    # Those of the last pass run too, so that a key whose work has gone no longer counts as held.
    _enqueue(state.queued | (wanted - taken), ctx)
    state.queued = wanted - taken
    if unreadable:
        raise UnreadableError(unreadable[0])
    if (seconds := state.next_due(now)) is not None:
        ctx.requeue_after(seconds)
    await _decide_removals(cma, installed, wanted, policy, now, ctx)
    leaving = {it.namespace for it in installed if fingerprint(it) in state.allowed}
    _enqueue(leaving, ctx)
    state.queued |= leaving


async def _decide_removals(
    cma: ClusterManagementAddOn,
    installed: Sequence[ManagedClusterAddOn],
    wanted: Set[str],
    policy: Policy,
    now: float,
    ctx: Context,
) -> None:
    state = ctx.state(Uninstalls)

    def decide(cma: ClusterManagementAddOn, wanted: Set[str]) -> BrakeDecision:
        pending = {fingerprint(it) for it in installed if it.namespace not in wanted}
        # A plan has no later pass, so it shows where the waiting would end.
        due = {each for each in pending if ctx.dry_run or state.is_due(each, now)}
        recent = len(state.removed_at)
        removals = Removals(pending=pending, due=due, installed=len(installed), recent=recent)
        return brake.decide(cma, removals, policy.threshold)

    earlier, state.allowed = state.allowed, frozenset()  # in case the hold is damaged
    decision, stored = decide(cma, wanted), bool(cma.version)
    if state.planned_only == ctx.dry_run and state.is_confirmed(now):
        state.allowed = earlier & decision.allowed
    if decision.allowed != state.allowed or decision.cma != cma:
        # The caches say that there is work. What is done rests on the server's word alone.
        live = await ctx.read(ClusterManagementAddOn, cma.key)
        if live is None or live.uid != cma.uid or not installs(live):
            state.allowed = frozenset()
            ctx.wait_for_watch("the ClusterManagementAddOn")
            return
        confirmed = await placements.live_wanted(live, ctx)
        if confirmed != wanted:
            ctx.wait_for_watch("the choice of its placements")
        decision = decide(live, confirmed)
        state.allowed, state.planned_only = decision.allowed, ctx.dry_run
        state.confirmed_at = time.monotonic()
        reason = f"{len(decision.held) or 'no'} uninstalls wait for approval"
        outcome = await ctx.converge(Update(CMAS, live, decision.cma, reason))
        stored = outcome.result in (Result.APPLIED, Result.UNCHANGED)
    _announce(decision, len(installed), stored, state, ctx)


def _announce(
    decision: BrakeDecision, installed: int, stored: bool, state: Uninstalls, ctx: Context
) -> None:
    name, held = ctx.key.name, len(decision.held)
    state.held = decision.held
    if not held:
        state.announced = ""
        return
    message = f"Holding the uninstall of {name} from {held} of {installed} clusters."
    if stored:  # a hold that is not on the server cannot be approved
        command = brake.approval_command(name, decision.approval)
        message += f" If that is a mistake, restore its placements. To approve it: {command}"
        ctx.event("UninstallHeld", message)
        if state.announced != decision.approval:
            state.announced = decision.approval
            log.warning("uninstall held", addon=name, clusters=held, approve=command)
    state.hold_message = message
    ctx.note(message)


async def _stand_down(cma: ClusterManagementAddOn | None, state: Uninstalls, ctx: Context) -> None:
    """Nothing is pending any more. A stored hold would let its approval cover a later one."""
    ctx.note("it is not a managed add-on that is installed by placement")
    _enqueue(state.queued, ctx)
    ctx.forget(Uninstalls)
    if cma and not cma.deleting:
        await ctx.converge(Update(CMAS, cma, brake.without_hold(cma), "no uninstalls are pending"))


def _enqueue(clusters: Set[str], ctx: Context) -> None:
    for cluster in sorted(clusters):
        ctx.enqueue(Key(cluster, ctx.key.name))
