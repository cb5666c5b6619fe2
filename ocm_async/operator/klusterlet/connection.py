"""Report on a Klusterlet whether its credentials work on the hub, and whether it can be applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import structlog

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import Secret
from ocm_async.apis.meta import Condition, find_condition
from ocm_async.apis.operator import Klusterlet
from ocm_async.kube import reviews
from ocm_async.kube.connection import Connection
from ocm_async.kube.transport import Limits
from ocm_async.operator import routing
from ocm_async.operator.conditions import Diagnosis
from ocm_async.operator.klusterlet import kubeconfigs
from ocm_async.operator.klusterlet.kubeconfigs import HUB_SECRET_MISSING, Obstacle, Untestable
from ocm_async.operator.sources import (
    BOOTSTRAP_SECRET,
    HUB_SECRET,
    KLUSTERLETS,
    KUBECONFIG_SECRETS,
    MANAGED_SECRET,
    RESYNC_PERIOD,
)
from ocm_async.runtime import (
    ApiError,
    Conflict,
    Context,
    Controller,
    Failure,
    FailureMessages,
    Right,
    Unavailable,
    Watch,
    may,
    report_failure,
    set_conditions,
)

log = structlog.get_logger()

NAME = "klusterlet-connection"
DEGRADED = "HubConnectionDegraded"
READY = "ReadyToApply"

# Thousands of clusters may check one hub at the same moment.
REVIEW_LIMITS = Limits(request_timeout=10, qps=2, burst=5, max_response_bytes=64 * 1024)


class _Superseded(Exception):
    """The Klusterlet or one of its Secrets has changed, so the result would be out of date."""


class _Pass:
    """One look at a Klusterlet. It takes seconds, and holds only while its inputs do."""

    def __init__(self, klusterlet: Klusterlet, limits: Limits, ctx: Context) -> None:
        self.ctx = ctx
        self._klusterlet = klusterlet
        self._limits = limits
        self._secrets: dict[Key, Secret | None] = {}

    def secret(self, name: str) -> tuple[Key, Secret | None]:
        key = Key(routing.agent_namespace(self._klusterlet), name)
        return key, self._secrets.setdefault(key, self._cached(key))

    def klusterlet(self) -> Klusterlet:
        """With the status that it has by now. Raises if anything else has changed."""
        current = self.ctx.cached(KLUSTERLETS).get(self.ctx.key)
        began = self._klusterlet
        if current is None or (current.uid, current.generation) != (began.uid, began.generation):
            raise _Superseded
        for key, before in self._secrets.items():
            after = self._cached(key)
            if (before and before.data) != (after and after.data):
                raise _Superseded
        return current

    async def review(self, connection: Connection, rights: Sequence[Right]) -> Obstacle | None:
        right = rights[0]
        try:
            async with self.ctx.connect(connection, self._limits) as hub:
                for right in rights:
                    self.klusterlet()
                    if not await reviews.allowed(hub.client, right.attributes()):
                        return Obstacle(right, None)
        except Failure as error:
            if isinstance(error, ApiError) and isinstance(connection.token, bytes):
                error.conceal([connection.token.decode().strip()])
            alias = self._klusterlet.aliased_host.lower()
            if isinstance(error, Unavailable) and urlsplit(connection.server).hostname == alias:
                raise Untestable("the agent reaches its hub by hubApiServerHostAlias") from None
            return Obstacle(right, str(error))
        return None

    def _cached(self, key: Key) -> Secret | None:
        return self.ctx.cached(KUBECONFIG_SECRETS[key.name]).get(key)


class _Unchecked(dict[str, tuple[str, bool]]):
    """A key's state: what was last said of each condition type that could not be checked."""


@dataclass(frozen=True)
class HubConnection:
    recheck_period: float
    limits: Limits

    async def reconcile(self, ctx: Context) -> None:
        klusterlet = ctx.cached(KLUSTERLETS).get(ctx.key)
        if klusterlet is None:
            ctx.note("the Klusterlet is gone")
            return
        look = _Pass(klusterlet, self.limits, ctx)
        try:
            if klusterlet.hosted:
                await self._check_readiness(look)
            # A conflict is retried at once, and that must not wait for a slow hub.
            if not any(isinstance(outcome.error, Conflict) for outcome in ctx.outcomes):
                await self._check_hub(klusterlet, look)
        except _Superseded:  # whatever did that also queues the next pass
            ctx.note("the Klusterlet or one of its Secrets changed during the check")
        if any(outcome.error for outcome in ctx.outcomes):
            ctx.requeue_after(self.recheck_period)

    async def _check_readiness(self, look: _Pass) -> None:
        try:
            found = await kubeconfigs.ready_to_apply(*look.secret(MANAGED_SECRET))
        except Untestable as cause:
            self._leave(READY, str(cause), look)
        else:
            await self._report(found.as_condition(READY, None), not found.status, look)

    async def _check_hub(self, klusterlet: Klusterlet, look: _Pass) -> None:
        if klusterlet.auth_type == "grpc":
            self._leave(DEGRADED, "the agent reaches its hub by gRPC", look)
            return
        key, secret = look.secret(HUB_SECRET)
        if secret is None:
            await _confirm_absence(key, klusterlet, look.ctx)
        found: Diagnosis | None = None
        try:
            found = await kubeconfigs.hub_degraded(
                key, secret, klusterlet.cluster_name, look.review
            )
            # With MultipleHubs, upstream writes nothing here, and an earlier "working" stays.
            if found.status and not klusterlet.multiple_hubs:
                bootstrap = await kubeconfigs.bootstrap_degraded(
                    *look.secret(BOOTSTRAP_SECRET), look.review
                )
                found = kubeconfigs.both_degraded(bootstrap, found)
        except Untestable as cause:
            known = f"; {HUB_SECRET} fails with {found.reason}" if found else ""
            self._leave(DEGRADED, f"{cause}{known}", look)
        else:
            condition = found.as_condition(DEGRADED, klusterlet.generation)
            await self._report(condition, found.status, look)
        if found and found.status:
            look.ctx.requeue_after(self.recheck_period)

    async def _report(self, condition: Condition, failure: bool, look: _Pass) -> None:
        ctx, klusterlet = look.ctx, look.klusterlet()
        ctx.state(_Unchecked).pop(condition.type, None)
        if failure:
            await report_failure(ctx, KLUSTERLETS, klusterlet, condition, at_start=True)
        else:
            ctx.state(FailureMessages).pop(condition.type, None)
            await ctx.converge(set_conditions(KLUSTERLETS, klusterlet, [condition]))

    def _leave(self, condition_type: str, cause: str, look: _Pass) -> None:
        ctx, text = look.ctx, f"{condition_type} is left as it is, because {cause}"
        ctx.note(text)
        # A paused Klusterlet gets no Events, so it is told again when the pause ends.
        said = text, look.klusterlet().paused
        if ctx.state(_Unchecked).get(condition_type) != said:
            ctx.state(_Unchecked)[condition_type] = said
            log.warning("kubeconfig not checked", controller=NAME, key=str(ctx.key), reason=text)
            ctx.event("KubeconfigNotChecked", text)


async def _confirm_absence(key: Key, klusterlet: Klusterlet, ctx: Context) -> None:
    """Upstream stops the work agent on this reason, so a lagging watch must not cause it."""
    stored = find_condition(klusterlet.conditions, DEGRADED)
    already_told = stored is not None and HUB_SECRET_MISSING in (stored.reason or "")
    if not already_told and await ctx.read(Secret, key):
        raise _Superseded


def controller(recheck_period: float, limits: Limits = REVIEW_LIMITS) -> Controller:
    return Controller(
        name=NAME,
        primary=Watch(KLUSTERLETS, when=routing.more_than_status),
        watches=[
            Watch(source, routing.klusterlet_secret_keys) for source in KUBECONFIG_SECRETS.values()
        ],
        reconcile=HubConnection(recheck_period, limits).reconcile,
        needs=[may(KLUSTERLETS, "patch", subresource="status")],
        resync_period=RESYNC_PERIOD,
        worker_per_key=True,
    )
