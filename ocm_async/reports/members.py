"""The managed clusters that have joined an admin cluster, and how their Deliveries stand."""

from datetime import datetime
from typing import NamedTuple

from ocm_async.apis.delivery import Delivery
from ocm_async.apis.multicluster import WRAPPERS, State
from ocm_async.kube.errors import ConfigError
from ocm_async.multicluster.members import HEARTBEATS, MEMBERS, Member, last_contact, member_in
from ocm_async.multicluster.payloads import all_deliveries
from ocm_async.reports.snapshot import Snapshot
from ocm_async.runtime import Caches, Cluster, Source


class MemberStatus(NamedTuple):
    member: Member
    last_contact: datetime | None
    deliveries: list[Delivery]

    @property
    def failed(self) -> list[Delivery]:
        return [it for it in self.deliveries if it.answer is State.FAILED]

    @property
    def pending(self) -> list[Delivery]:
        return [it for it in self.deliveries if it.answer in (None, State.PENDING)]


async def require_deliveries(admin: Cluster) -> None:
    if not await admin.serves(Delivery):
        raise ConfigError(
            f"{admin.client.server} does not serve {Delivery.resource}; check that --kubeconfig "
            "and --context name the admin cluster, and install or upgrade ocm-async's CRDs there"
        )


async def read_members(admin: Cluster, namespace: str = "") -> list[MemberStatus]:
    """With a namespace, only that cluster's Deliveries are read."""
    await require_deliveries(admin)
    found = Snapshot()
    await found.read(admin, MEMBERS, MEMBERS)
    await found.read(admin, HEARTBEATS, HEARTBEATS)
    sources = [all_deliveries(kind) for kind in WRAPPERS]
    for source in sources:
        labels = dict(source.selection.labels)
        await found.read(admin, source, Source(Delivery, labels=labels, namespace=namespace))

    def deliveries_in(name: str) -> list[Delivery]:
        return [it for each in sources for it in found.cached(each).in_namespace(name).complete()]

    return [
        MemberStatus(member, last_contact(member, found), deliveries_in(member.namespace))
        for member in members_in(found)
    ]


def members_in(caches: Caches) -> list[Member]:
    return sorted(filter(None, map(member_in, caches.cached(MEMBERS).entries())))
