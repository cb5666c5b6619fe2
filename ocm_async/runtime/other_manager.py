"""Notice another program that manages the same objects as some of our controllers."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from ocm_async.apis.apps import Deployment
from ocm_async.apis.base.record import Key, UnreadableError
from ocm_async.apis.coordination import Lease
from ocm_async.kube.errors import Failure
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.cache.store import Listing
from ocm_async.runtime.rights import Right, may
from ocm_async.runtime.source import Source

# Not narrowed to its namespace: rights within one cannot be granted until it exists.
_DEPLOYMENTS = Source(Deployment)


@dataclass(frozen=True, kw_only=True)
class OtherManager:
    """It counts as there while its Deployment exists, or its Lease is being renewed."""

    title: str
    namespace: str
    deployment_suffix: str
    lease_name: str
    consequence: str  # of running beside it

    @property
    def sources(self) -> tuple[Source[Deployment], Source[Lease]]:
        return _DEPLOYMENTS, Source(Lease, name=self.lease_name)

    @property
    def rights_to_look(self) -> list[Right]:
        return [
            *may(Deployment, "list", optional=True),
            *may(Lease, "get", name=self.lease_name, optional=True),
        ]

    async def look(self, cluster: Cluster) -> str | None:
        """Ask the server once, and say how it shows. What cannot be read shows nothing."""
        deployments: Listing[Deployment] = Listing([], [])
        lease = None
        with suppress(Failure):
            deployments = await cluster.read_all(Source(Deployment, namespace=self.namespace))
        with suppress(Failure):
            lease = await cluster.read(Lease, Key(self.namespace, self.lease_name))
        return self.sign(deployments, lease is not None and _seconds_left(lease) > 0)

    async def warning(self, cluster: Cluster) -> str | None:
        sign = await self.look(cluster)
        return sign and f"{sign}. {self.consequence}"

    def sign(self, deployments: Listing[Deployment], lease_is_renewed: bool) -> str | None:
        keys = [it.key for it in deployments.readable] + [it.key for it in deployments.unreadable]
        if found := [key for key in keys if key.name.endswith(self.deployment_suffix)]:
            return f"{self.title} is there: the Deployment {found[0]} exists"
        if lease_is_renewed:
            return f"{self.title} is there: it holds the Lease {self.namespace}/{self.lease_name}"
        return None


class Lookout:
    """Follows another manager in the caches.

    Its Lease is timed on our own clock from each renewal that we see. Only at first sight must we
    go by the holder's clock, or every start would wait out a Lease that was abandoned long ago.
    """

    def __init__(self, manager: OtherManager, cluster: Cluster) -> None:
        self._manager = manager
        self._cluster = cluster
        self._lease: Lease | None = None
        self._held_until = 0.0

    def sign(self) -> str | None:
        manager, now = self._manager, time.monotonic()
        deployments, leases = manager.sources
        try:
            lease = self._cluster.cached(leases).get(Key(manager.namespace, manager.lease_name))
        except UnreadableError as error:
            return str(error)
        if lease is None or not lease.holder:
            self._held_until = 0.0
        elif self._lease is None:
            self._held_until = now + _seconds_left(lease)
        elif lease.renewed != self._lease.renewed:
            self._held_until = now + lease.seconds
        self._lease = lease
        found = self._cluster.cached(deployments).in_namespace(manager.namespace)
        return manager.sign(found, now < self._held_until)


def _seconds_left(lease: Lease) -> float:
    if not (lease.holder and lease.renewed):
        return 0.0
    return lease.seconds - max(0.0, (datetime.now(UTC) - lease.renewed).total_seconds())
