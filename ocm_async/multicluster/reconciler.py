"""Keep the child of each wrapper that is placed on this cluster, and each wrapper's status."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import structlog

from ocm_async.apis.base.record import Key, Object
from ocm_async.apis.multicluster import Child, Report, State, Wrapper
from ocm_async.multicluster.children import Claim, amend_child, applied_to, claim_on, desired_child
from ocm_async.multicluster.identity import cluster_name, name_sources
from ocm_async.multicluster.marks import (
    MANAGED_LABEL,
    OFF_LIMITS,
    ORPHAN_FINALIZER,
    VERRAZZANO_NAMESPACE,
)
from ocm_async.multicluster.payloads import local_wrappers
from ocm_async.multicluster.settings import Settings
from ocm_async.multicluster.status import Reporter, same_spec, stamped, summed_up, with_report
from ocm_async.runtime import (
    Absent,
    Action,
    Caches,
    Conflict,
    Context,
    Controller,
    Edit,
    Outcome,
    Paused,
    Present,
    Result,
    Source,
    Watch,
    may,
)

log = structlog.get_logger()

_DONE = {Action.CREATE: "created", Action.UPDATE: "updated", Action.REPLACE: "updated"}


@dataclass
class _LastChange:
    """A key's state: what was done to the child. The report of that can fail, or be cleared."""

    generation: int = 0  # of the wrapper
    done: str | None = None


class Reconciler:
    def __init__(self, kind: type[Wrapper], settings: Settings) -> None:
        self.wrappers = local_wrappers(kind)
        self.children: Source[Child] = Source(kind.child_kind, labels={MANAGED_LABEL: "true"})
        self._settings = settings

    async def reconcile(self, ctx: Context) -> None:
        wrapper = ctx.cached(self.wrappers).get(ctx.key)
        if wrapper is None:
            ctx.note("it is gone")
        elif wrapper.deleting:
            await self._finalize(wrapper, ctx)
        elif wrapper.namespace == OFF_LIMITS:
            leave_alone(wrapper, "Ignored", f"nothing is ever placed in {OFF_LIMITS}", ctx)
        elif wrapper.is_placed_on(here := cluster_name(self._settings, ctx)):
            await self._provide(wrapper, here, ctx)
        else:
            await self._withdraw(wrapper, here, ctx)

    async def _provide(self, wrapper: Wrapper, here: str, ctx: Context) -> None:
        if wrapper.trimmed:
            wrapper = await ctx.read_whole(self.wrappers, wrapper.key)
        # The finalizer comes first, so that no child exists without one to clean it up.
        outcome: Outcome[Any] = await self._set_finalizer(
            wrapper, True, f"it is placed on {here}", ctx
        )
        if outcome.error is None and outcome.object:
            wrapper = same_spec(outcome.object, wrapper)
            outcome = await self._apply_child(wrapper, here, ctx)
        if isinstance(outcome.error, Conflict):
            return
        report = self._report(wrapper, here, outcome, ctx)
        written = await self._set_status(wrapper, report, here, ctx)
        if written.result is Result.APPLIED:
            ctx.state(Reporter).wrote(wrapper, report)

    async def _apply_child(self, wrapper: Wrapper, here: str, ctx: Context) -> Outcome[Child]:
        reason = f"its {wrapper.resource.kind} is placed on {here}"
        wanted, amend = desired_child(wrapper, here), partial(amend_child, wrapper)
        outcome = await ctx.converge(Present(self.children, wanted, reason, amend))
        if outcome.action and outcome.error is None:
            last = ctx.state(_LastChange)
            last.generation, last.done = wrapper.generation, _DONE[outcome.action]
        before = outcome.change and outcome.change.before
        if before and outcome.error is None and claim_on(before, wrapper) is not Claim.OWNED:
            message = f"Took over the existing {before.resource.kind} {before.key}"
            ctx.event("TookOver", message, warning=claim_on(before, wrapper) is not Claim.ADOPTABLE)
        return outcome

    def _report(self, wrapper: Wrapper, here: str, outcome: Outcome[Any], ctx: Context) -> Report:
        if outcome.error:
            state = State.PENDING if isinstance(outcome.error, Paused) else State.FAILED
            return ctx.state(Reporter).report(wrapper, here, state, str(outcome.error))
        stored, last = wrapper.report_of(here), ctx.state(_LastChange)
        done = last.done if last.generation == wrapper.generation else None
        if done is None and stored and stored.state == State.SUCCEEDED:
            return stamped(stored, wrapper)
        message = f"{wrapper.child_kind.resource.kind} {done or 'unchanged'}"
        return ctx.state(Reporter).report(wrapper, here, State.SUCCEEDED, message)

    async def _withdraw(self, wrapper: Wrapper, here: str, ctx: Context) -> None:
        """Only an edit of the placement removes a child. A change of our own name does not."""
        fact = f"is not placed on {here}"
        child = await self._own_child(wrapper, ctx)
        if child and (not (name := applied_to(child).cluster) or wrapper.is_placed_on(name)):
            why = (
                f"it {fact}, but its {child.resource.kind} was written as "
                f"{name or 'another name'}; set --cluster-name, or delete the {child.resource.kind}"
            )
            leave_alone(wrapper, "UnknownCluster", why, ctx)
        else:
            ctx.note(f"it {fact}")
            wrapper = await self._release(wrapper, child, fact, ctx)
        await self._set_status(wrapper, None, here, ctx)

    async def _finalize(self, wrapper: Wrapper, ctx: Context) -> None:
        keep = wrapper.namespace == OFF_LIMITS or ORPHAN_FINALIZER in wrapper.finalizers
        child = None if keep else await self._own_child(wrapper, ctx)
        await self._release(wrapper, child, "is being deleted", ctx)

    async def _own_child(self, wrapper: Wrapper, ctx: Context) -> Child | None:
        child = ctx.cached(self.children).get(wrapper.key)
        ours = {Claim.OWNED}
        # Only the finalizer shows that the wrapper was ever placed here.
        if wrapper.finalizer in wrapper.finalizers:
            ours.add(Claim.ADOPTABLE)
            # The cache misses a child that has lost its label.
            child = child or await ctx.read(wrapper.child_kind, wrapper.key)
        return child if child and claim_on(child, wrapper) in ours else None

    async def _release(
        self, wrapper: Wrapper, child: Child | None, fact: str, ctx: Context
    ) -> Wrapper:
        removal = Absent(self.children, child, f"its {wrapper.resource.kind} {fact}")
        if (await ctx.converge(removal)).error:
            return wrapper
        return (await self._set_finalizer(wrapper, False, f"it {fact}", ctx)).object or wrapper

    async def _set_finalizer(
        self, wrapper: Wrapper, wanted: bool, reason: str, ctx: Context
    ) -> Outcome[Wrapper]:
        def edit(current: Wrapper) -> Wrapper:
            ours = current.finalizer
            if wanted == (ours in current.finalizers):
                return current
            others = tuple(each for each in current.finalizers if each != ours)
            finalizers = (*others, ours) if wanted else others
            return replace(same_spec(current, wrapper), finalizers=finalizers)

        return await ctx.converge(Edit(self.wrappers, wrapper, edit, reason))

    async def _set_status(
        self, wrapper: Wrapper, report: Report | None, here: str, ctx: Context
    ) -> Outcome[Wrapper]:
        def edit(current: Wrapper) -> Wrapper:
            current = same_spec(current, wrapper)
            return summed_up(with_report(current, report) if report else current, here)

        return await ctx.converge(
            Edit(self.wrappers, wrapper, edit, f"it is {edit(wrapper).state}")
        )

    def wrapper_of(self, child: Object, caches: Caches) -> list[Key]:
        """Verrazzano puts the same label on many objects that have no wrapper."""
        return [child.key] if caches.cached(self.wrappers).entry(child.key) else []

    def renamed(self, secret: Object, caches: Caches) -> list[Key]:
        if secret.namespace != VERRAZZANO_NAMESPACE:
            return []
        return [each.key for each in caches.cached(self.wrappers).entries()]


def leave_alone(wrapper: Wrapper, reason: str, why: str, ctx: Context) -> None:
    """For inaction that would surprise the wrapper's author."""
    log.warning("leaving alone", kind=wrapper.resource.kind, object=str(wrapper.key), reason=why)
    ctx.event(reason, f"Left alone: {why}")
    ctx.note(why)


def controller(name: str, kind: type[Wrapper], settings: Settings) -> Controller:
    reconciler = Reconciler(kind, settings)
    return Controller(
        name=name,
        primary=Watch(reconciler.wrappers),
        watches=[
            Watch(reconciler.children, reconciler.wrapper_of),
            *(Watch(source, reconciler.renamed) for source in name_sources(settings)),
        ],
        reconcile=reconciler.reconcile,
        needs=[
            may(reconciler.children, "create", "patch", "delete"),
            may(kind, "patch"),
            may(kind, "patch", subresource="status"),
        ],
    )
