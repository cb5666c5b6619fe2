"""The link's own key: show the admin cluster that we are there, and renew our token in time."""

import math
from dataclasses import dataclass

from ocm_async import clock
from ocm_async.apis.base.record import Key
from ocm_async.apis.rbac import account_user
from ocm_async.multicluster.agent.credential import SHORTEST_TOKEN, Validity
from ocm_async.multicluster.agent.link import Session
from ocm_async.multicluster.agent.route import Route, store_token
from ocm_async.multicluster.members import AGENT, HEARTBEAT_PERIOD
from ocm_async.multicluster.settings import Settings
from ocm_async.runtime import Context

RENEW_AFTER = 1 / 3  # of a token's life. The rest is for outages; an alert fires at two thirds.


def can_renew(route: Route) -> bool:
    """Only a token of the account that `ocm-async cluster add` made."""
    ours = account_user(f"{route.namespace}/{AGENT}")
    return bool(route.lineage and route.validity and route.validity.subject == ours)


@dataclass
class _Renewal:
    """The key's state. By a clock that is far ahead, each new token would be due at once."""

    not_before: float = -math.inf


async def reconcile(session: Session, settings: Settings, ctx: Context) -> None:
    ctx.requeue_after(HEARTBEAT_PERIOD)
    await ctx.perform(lambda: _renew(session, settings, ctx))


async def _renew(session: Session, settings: Settings, ctx: Context) -> None:
    route, agent = session.route, Key(session.route.namespace, AGENT)
    try:
        await session.admin.renew_lease(agent, route.name)
    finally:  # a Lease that someone has deleted must not let the token run out
        renewal, validity = ctx.state(_Renewal), route.validity
        if (
            validity
            and can_renew(route)
            and renewal.not_before <= clock.monotonic()
            and _is_due(validity)
        ):
            renewal.not_before = clock.monotonic() + HEARTBEAT_PERIOD
            token = await session.admin.request_token(agent, max(validity.seconds, SHORTEST_TOKEN))
            await store_token(token, route, settings, ctx)


def _is_due(validity: Validity) -> bool:
    return (clock.now() - validity.start).total_seconds() > RENEW_AFTER * validity.seconds
