"""The link's own key: show the admin cluster that we are there, and renew our token in time."""

from datetime import UTC, datetime

from ocm_async.apis.base.record import Key
from ocm_async.apis.rbac import account_user
from ocm_async.controllers.multicluster.agent.credential import SHORTEST_TOKEN, Validity
from ocm_async.controllers.multicluster.agent.link import Session
from ocm_async.controllers.multicluster.agent.route import Route, store_token
from ocm_async.controllers.multicluster.members import AGENT, HEARTBEAT_PERIOD
from ocm_async.controllers.multicluster.settings import Settings
from ocm_async.runtime import Context

RENEW_AFTER = 1 / 3  # of a token's life. The rest is for outages; an alert fires at two thirds.


def can_renew(route: Route) -> bool:
    """Only a token of the account that `ocm-async cluster add` made."""
    ours = account_user(f"{route.namespace}/{AGENT}")
    return bool(route.lineage and route.validity and route.validity.subject == ours)


async def reconcile(session: Session, settings: Settings, ctx: Context) -> None:
    if ctx.dry_run:
        return
    route, agent = session.route, Key(session.route.namespace, AGENT)
    ctx.requeue_after(HEARTBEAT_PERIOD)
    try:
        await session.admin.renew_lease(agent, route.name)
    finally:  # a Lease that someone has deleted must not let the token run out
        if (validity := route.validity) and can_renew(route) and _is_due(validity):
            token = await session.admin.request_token(agent, max(validity.seconds, SHORTEST_TOKEN))
            await store_token(token, route, settings, ctx)


def _is_due(validity: Validity) -> bool:
    return (datetime.now(UTC) - validity.start).total_seconds() > RENEW_AFTER * validity.seconds
