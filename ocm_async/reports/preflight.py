"""Find out whether a cluster serves the APIs and grants the rights that controllers need."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ocm_async import multicluster
from ocm_async.addons.hub.sources import UPSTREAM
from ocm_async.apis.core import LEASES
from ocm_async.apis.multicluster import MultiClusterSecret
from ocm_async.apis.rbac import account_user
from ocm_async.kube.discovery import CRDS, is_built_in
from ocm_async.kube.errors import AlreadyExists, Forbidden, NotFound
from ocm_async.kube.reviews import allowed
from ocm_async.kube.transport import impersonating
from ocm_async.reports.access import Remark, inspect_bindings, inspect_link
from ocm_async.reports.takeover import REPORTED_ON, Takeover, inspect_takeover
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.controller import Controller, warnings_for
from ocm_async.runtime.metrics import Metrics
from ocm_async.runtime.process.supervisor import reach_cluster
from ocm_async.runtime.rights import EVENT_RIGHTS, Right, lease_rights, may
from ocm_async.runtime.settings import ClusterSettings, LeaseSettings


@dataclass
class Finding:
    subject: str  # a controller, "events" or "lease"
    required: bool = True  # if not, it may wait for a missing API
    versions: list[str] = field(default_factory=list)  # of the custom APIs, as they would be used
    missing_apis: list[str] = field(default_factory=list)
    missing_crds: list[str] = field(default_factory=list)  # of our own kinds
    creates_crds: bool = False
    missing_rights: list[Right] = field(default_factory=list)
    missing_namespace: str | None = None

    @property
    def failed(self) -> bool:
        denied = any(not right.optional for right in self.missing_rights)
        waits = self.missing_apis or (self.missing_crds and not self.creates_crds)
        return bool(denied or self.missing_namespace or (waits and self.required))

    @property
    def hinders_takeover_report(self) -> bool:
        verbs = {it.verb for it in self.missing_rights if not (it.optional or it.account)}
        return bool(self.missing_apis or verbs & {"get", "list", "impersonate"})


@dataclass
class Preflight:
    server: str
    server_version: str
    findings: list[Finding]
    warnings: list[str]
    takeover: Takeover | None  # if the template controllers were chosen, and can read the hub
    remarks: Sequence[Remark] = ()
    no_manager: str | None = None

    @property
    def failed(self) -> bool:
        return (
            any(it.failed for it in self.findings)
            or any(it.level == "FAIL" for it in self.remarks)
            or bool(self.takeover and self.takeover.failed)
        )


async def inspect_cluster(
    controllers: Sequence[Controller],
    required: Collection[str],
    settings: ClusterSettings,
    lease: LeaseSettings,
    account: str,
    agent: multicluster.Settings,
) -> Preflight:
    """`account` is the one that the controllers of template add-ons impersonate."""
    async with reach_cluster(settings, Metrics()) as cluster:
        findings = [await _controller(cluster, each, each.name in required) for each in controllers]
        able = {each.subject for each in findings if not each.hinders_takeover_report}
        takeover = await inspect_takeover(cluster, account) if able >= REPORTED_ON else None
        findings.append(Finding("events", missing_rights=await _denied(cluster, EVENT_RIGHTS)))
        if lease.leader_elect:
            findings.append(await _lease(cluster, lease))
        warnings = await warnings_for(controllers, cluster)
        version = await cluster.client.get("/version")
        chosen, remarks = {each.name for each in controllers}, []
        if chosen & multicluster.AGENTS:
            remarks += [remark async for remark in inspect_link(cluster, agent)]
        if chosen & multicluster.SENDERS and await cluster.serves(MultiClusterSecret):
            remarks += [remark async for remark in inspect_bindings(cluster)]
        server = cluster.client.server
        report = Preflight(server, version["gitVersion"], findings, warnings, takeover, remarks)
        report.no_manager = await UPSTREAM.absence(cluster)
        return report


async def _controller(cluster: Cluster, controller: Controller, required: bool) -> Finding:
    finding = Finding(controller.name, required)
    versions = set()
    for kind in dict.fromkeys(source.kind for source in controller.sources):
        if not await cluster.serves(kind):
            (finding.missing_crds if kind.definition() else finding.missing_apis).append(
                str(kind.resource)
            )
        elif not is_built_in(kind.resource):
            versions.add(cluster.resource(kind).api_version)
    if finding.missing_crds:
        finding.creates_crds = not await _denied(cluster, may(CRDS, "create"))
    finding.versions = sorted(versions)
    if required or not finding.missing_apis:
        finding.missing_rights = await _denied(cluster, controller.rights)
    return finding


async def _lease(cluster: Cluster, settings: LeaseSettings) -> Finding:
    namespace, name = settings.lease_namespace(), settings.lease_name
    finding = Finding("lease", missing_rights=await _denied(cluster, lease_rights(namespace, name)))
    try:
        # A dry run tells whether the namespace exists, without the right to read namespaces.
        with suppress(AlreadyExists, Forbidden):
            body = {"metadata": {"name": name}}
            await cluster.client.post(LEASES.collection(namespace), body, dry_run=True)
    except NotFound:
        finding.missing_namespace = namespace
    return finding


async def _denied(cluster: Cluster, rights: Sequence[Right]) -> list[Right]:
    return [right for right in rights if not await _holds(cluster, right)]


async def _holds(cluster: Cluster, right: Right) -> bool:
    if not right.account:
        return await allowed(cluster.client, right.attributes())
    try:
        with impersonating(account_user(right.account)):
            return await allowed(cluster.client, right.attributes())
    except Forbidden:
        return True  # nothing is known, and the missing right to impersonate is told
