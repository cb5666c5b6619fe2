"""On a managed cluster: copy what the admin cluster places here, and report back how it went."""

from dataclasses import replace
from functools import partial

from prometheus_client import Gauge

from ocm_async.apis.base.record import Key
from ocm_async.apis.bookkeeping import without_bookkeeping
from ocm_async.apis.core import Namespace
from ocm_async.apis.multicluster import MultiClusterConfigMap, Report, State, Wrapper
from ocm_async.controllers.multicluster.agent import removals
from ocm_async.controllers.multicluster.agent.link import Link
from ocm_async.controllers.multicluster.agent.reporting import tell_admin
from ocm_async.controllers.multicluster.agent.session import Session
from ocm_async.controllers.multicluster.identity import route_sources
from ocm_async.controllers.multicluster.marks import (
    COPY_LABEL,
    DECIDING,
    MANAGED_LABEL,
    is_collectable,
    is_wanted,
)
from ocm_async.controllers.multicluster.payloads import local_wrappers
from ocm_async.controllers.multicluster.reconciler import leave_alone
from ocm_async.controllers.multicluster.scope import NAMESPACES
from ocm_async.controllers.multicluster.settings import Settings
from ocm_async.controllers.multicluster.status import Reporter, relayed
from ocm_async.controllers.multicluster.turns import Turn
from ocm_async.runtime import (
    HELD_UNINSTALLS,
    Absent,
    Brake,
    Caches,
    Conflict,
    Context,
    Controller,
    Failure,
    Paused,
    Present,
    Ref,
    RemovalSettings,
    Source,
    Subject,
    Terminal,
    Watch,
    carried,
    may,
    no_keys,
)

_CATCH_UP = 5.0  # seconds for a watch that lags


class Waiting(Failure):
    """Nothing is wrong, but the copy cannot be made yet. A watch will tell when it can."""


def copy_of(original: Wrapper) -> Wrapper:
    marks = {COPY_LABEL: "true"}
    if isinstance(original, MultiClusterConfigMap):
        marks[MANAGED_LABEL] = "true"  # as Verrazzano marks this kind, and only this kind
    return type(original)(
        namespace=original.namespace,
        name=original.name,
        labels=without_bookkeeping(original.labels) | marks,
        placement=original.placement,
        template=original.template,
    )


def amend_copy(original: Wrapper, existing: Wrapper, wanted: Wrapper) -> Wrapper:
    _must_differ(original, existing)  # the server can show us one that the cache did not
    if existing.deleting:
        return existing
    if existing.trimmed:  # a patch would leave the keys that we do not know of
        raise Conflict(409, f"{existing.resource.kind} {existing.key} has changed")
    return replace(
        existing, labels=wanted.labels, placement=wanted.placement, template=wanted.template
    )


def _must_differ(original: Wrapper | None, local: Wrapper | None) -> None:
    if original and local and original.uid == local.uid:
        raise Terminal("the admin kubeconfig leads to this very cluster")


def _keeps(original: Wrapper, session: Session) -> bool:
    return original.paused or is_wanted(original, session.name)


class Agent:
    def __init__(
        self, kind: type[Wrapper], settings: Settings, removal: RemovalSettings, link: Link
    ) -> None:
        self.copies = local_wrappers(kind)
        self._link = link
        self._removal = removal
        self._scope = settings.scope()
        self._create_namespaces = settings.create_namespaces

    async def reconcile(self, ctx: Context) -> None:
        session, namespace = self._link.session, ctx.key.namespace
        if session is None:
            ctx.note(self._link.problem or "this cluster has no admin cluster")
        elif ctx.key == DECIDING:
            await removals.reconcile(self.copies, self._scope, session, self._removal, ctx)
        elif not self._scope.allows(namespace):
            ctx.note(f"namespace {namespace} is not synced")
        elif originals := session.originals(namespace):
            with session.in_use():
                await self._sync(originals.store.get(ctx.key), originals.source, session, ctx)
        else:
            ctx.note(self._link.problem or f"namespace {namespace} is not being synced")

    async def _sync(
        self, original: Wrapper | None, source: Source[Wrapper], session: Session, ctx: Context
    ) -> None:
        local = ctx.cached(self.copies).get(ctx.key)
        _must_differ(original, local)
        if local and original and _keeps(original, session) and _brake(ctx).is_pending(local):
            ctx.enqueue(DECIDING)
        if original and original.paused:
            ctx.note("it is paused on the admin cluster")
        elif original and is_wanted(original, session.name):
            if report := await self._copy(original, session.name, ctx):
                await tell_admin(report, original, source, session.admin, ctx)
        else:
            ctx.forget(Reporter)
            ctx.forget(Turn)
            await self._collect(local, session, ctx)

    async def _copy(self, original: Wrapper, here: str, ctx: Context) -> Report | None:
        """Returns what the admin cluster should be told, if that is known yet."""
        error, copy = await self._ensure_namespace(here, ctx), None
        if error is None:
            if (local := ctx.cached(self.copies).get(ctx.key)) and local.trimmed:
                await ctx.read_whole(self.copies, ctx.key)
            reason = f"the admin cluster places it on {here}"
            amend = partial(amend_copy, original)
            made = await ctx.converge(Present(self.copies, copy_of(original), reason, amend))
            error, copy = made.error, made.object
        if copy and copy.deleting:
            error = Waiting("the previous copy is being deleted")
        if isinstance(error, Conflict | Terminal):
            return None
        if error is None:
            if not (report := relayed(copy, original, here) if copy else None):
                ctx.note("the admin cluster is told once the copy has been reconciled")
            return report
        ctx.note(str(error))
        state = State.PENDING if isinstance(error, Waiting | Paused) else State.FAILED
        return ctx.state(Reporter).report(original, here, state, str(error))

    async def _ensure_namespace(self, here: str, ctx: Context) -> Failure | None:
        name = ctx.key.namespace
        namespace = ctx.cached(NAMESPACES).get(Key("", name))
        if namespace is None and self._create_namespaces:
            wanted = self._scope.new_namespace(name)
            why = f"the admin cluster places {ctx.key} on {here}"
            made = await ctx.converge(Present(NAMESPACES, wanted, why, lambda found, _: found))
            if made.error:
                return made.error
            namespace = made.object
        if namespace is None:
            return Failure(f"namespace {name} does not exist; create it or set --create-namespaces")
        if not self._scope.selects(namespace):
            return Waiting(f"namespace {name} is not synced until labelled {self._scope.selector}")
        return None

    async def _collect(self, local: Wrapper | None, session: Session, ctx: Context) -> None:
        reason = f"the admin cluster does not place it on {session.name}"
        namespace = ctx.cached(NAMESPACES).get(Key("", ctx.key.namespace))
        if local is None or local.deleting:
            ctx.note(reason)
            _brake(ctx).recount(DECIDING, ctx)
        elif namespace is None or not self._scope.selects(namespace):
            ctx.note(f"namespace {local.namespace} is not synced")
        elif is_collectable(local):
            if not _brake(ctx).releases(local, DECIDING, ctx):
                return
            # A watch can lag or fall silent, so only the admin cluster's own word will do.
            original = await session.admin.read(type(local), local.key)
            if original and (original.uid == local.uid or _keeps(original, session)):
                ctx.note("the admin cluster still has it")
                ctx.requeue_after(_CATCH_UP)
            else:
                await ctx.converge(Absent(self.copies, local, reason))
        elif isinstance(local, MultiClusterConfigMap):
            ctx.note("it was created on this cluster")
        else:
            why = f"{reason}; delete it if it is a copy that Verrazzano left behind"
            leave_alone(local, "NotFromAdmin", why, ctx)

    def subject(self, key: Key) -> Subject:
        return Subject(Ref(NAMESPACES if key == DECIDING else self.copies, key))


def _brake(ctx: Context) -> Brake:
    return ctx.state_of(DECIDING, Brake) or Brake()


def _deciding(changed: Namespace | Wrapper, caches: Caches) -> list[Key]:
    return [DECIDING]


def _ledger_changed(old: Wrapper | None, new: Wrapper | None) -> bool:
    before, after = (carried(it) if it and not it.deleting else {} for it in (old, new))
    return before != after


def controller(
    name: str, kind: type[Wrapper], settings: Settings, removal: RemovalSettings, link_up: Gauge
) -> Controller:
    link = Link(name, kind, settings, link_up)
    agent = Agent(kind, settings, removal, link)
    return Controller(
        name=name,
        primary=Watch(agent.copies),
        watches=[
            Watch(NAMESPACES, link.keys_in),
            Watch(NAMESPACES, _deciding),
            Watch(agent.copies, _deciding, _ledger_changed, changes_only=True),
            *(Watch(source, no_keys) for source in route_sources(settings)),
        ],
        reconcile=agent.reconcile,
        background=link.run,
        subject=agent.subject,
        metrics=[link_up, HELD_UNINSTALLS],
        needs=[
            may(kind, "create", "patch", "delete"),
            may(NAMESPACES, "create") if settings.create_namespaces else [],
        ],
    )
