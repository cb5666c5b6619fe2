"""For `check`: whether an agent gets through to its admin cluster, and who else can read there."""

import shlex
from collections.abc import AsyncIterator, Iterator
from typing import Literal, NamedTuple

from ocm_async import clock
from ocm_async.apis.delivery import Delivery
from ocm_async.apis.rbac import ClusterRoleBinding, RoleBinding
from ocm_async.kube.errors import Failure, Forbidden, Unauthorized
from ocm_async.kube.reviews import allowed
from ocm_async.multicluster import Settings
from ocm_async.multicluster.agent import upkeep
from ocm_async.multicluster.agent.route import (
    Route,
    route_sources,
    route_to_admin,
    why_not_storable,
)
from ocm_async.multicluster.members import agent_rights, join_command
from ocm_async.reports.snapshot import Snapshot
from ocm_async.runtime import Cluster, Source
from ocm_async.runtime.cache.cluster import open_cluster
from ocm_async.text import abridged, utc

# Whoever is bound to one of these reads every MultiClusterSecret there, wherever it is placed.
_SHARED_ROLES = ("ocm-async-multicluster-agent", "verrazzano-managed-cluster")


class Remark(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    text: str
    fixes: tuple[str, ...] = ()


async def inspect_link(cluster: Cluster, settings: Settings) -> AsyncIterator[Remark]:
    """Nothing, if this is no managed cluster."""
    try:
        secrets = Snapshot()
        for source in route_sources(settings):
            await secrets.read(cluster, source, source)
        route = await route_to_admin(settings, secrets)
    except Failure as error:
        yield Remark("FAIL", f"admin link: {error}")
        return
    if route is None:
        return
    rejoin = (
        f"on the admin cluster, run `{join_command(route.name, ['NAMESPACES'])}`, "
        "and give the agent the kubeconfig that it prints",
    )
    if route.validity and route.validity.end <= clock.now():
        yield Remark(
            "FAIL", f"admin link: the credential expired at {utc(route.validity.end)}", rejoin
        )
        return
    try:
        async with open_cluster(route.connection, cluster.client.limits) as admin:
            rights = agent_rights(route.namespace)
            denied = [it for it in rights if not await allowed(admin.client, it.attributes())]
            served = await admin.serves(Delivery)
    except Unauthorized:
        yield Remark(
            "FAIL", f"admin link: {route.connection.server} rejects the credential", rejoin
        )
        return
    except Failure as error:
        yield Remark("FAIL", f"admin link: {error}")
        return
    if not served:
        fix = "check that it is the admin cluster, and install or upgrade ocm-async's CRDs there"
        text = f"admin link: {route.connection.server} does not serve {Delivery.resource}"
        yield Remark("FAIL", text, (fix,))
    elif denied:
        text = (
            f"admin link: as {route.name}, may not {abridged([str(it) for it in denied], shown=2)}"
        )
        yield Remark("FAIL", text, (f"check --cluster-name, or else {rejoin[0]}",))
    else:
        yield Remark(
            "ok", f"admin link: {route.connection.server} knows this cluster as {route.name}"
        )
        for remark in _on_expiry(route, why_not_storable(settings, secrets), rejoin):
            yield remark


def _on_expiry(route: Route, obstacle: str, rejoin: tuple[str, ...]) -> Iterator[Remark]:
    if (validity := route.validity) is None:
        yield Remark("ok", "admin link: the credential names no expiry")
        return
    ends = f"admin link: the credential expires at {utc(validity.end)}"
    if not upkeep.can_renew(route):
        yield Remark("warn", f"{ends}, and the agent cannot renew one of this kind", rejoin)
    elif obstacle:
        fix = "keep the kubeconfig in a Secret or a folder that can be written"
        yield Remark("warn", f"{ends}, and cannot be renewed, since {obstacle}", (fix,))
    elif (validity.end - clock.now()).total_seconds() < upkeep.RENEW_AFTER * validity.seconds:
        yield Remark("warn", f"{ends}, and its renewal is overdue", ("read the agent's log",))
    else:
        yield Remark("ok", f"{ends}, and the agent renews it before then")


async def inspect_bindings(cluster: Cluster) -> AsyncIterator[Remark]:
    """Those by which agents once read the sources themselves."""
    found, commands = Snapshot(), []
    for kind in (RoleBinding, ClusterRoleBinding):
        try:
            await found.read(cluster, Source(kind), Source(kind))
        except Forbidden:
            yield Remark("warn", f"may not list {kind.resource}, so agents' access is not checked")
        for binding in sorted(found.cached(Source(kind)).all().readable, key=lambda it: it.key):
            if binding.role_ref.name in _SHARED_ROLES:
                place = ["--namespace", binding.namespace] if binding.namespace else []
                commands.append(["kubectl", *place, "delete", kind.resource.plural, binding.name])
    if commands:
        yield Remark(
            "FAIL",
            "some bindings let a managed cluster read sources that are not placed on it",
            (
                "once its agent uses a kubeconfig from `ocm-async cluster add`, and "
                "Verrazzano's agent is stopped there, run:",
                *map(shlex.join, commands),
            ),
        )
