"""What controllers share during one term: the time for which this replica holds the Lease."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from ocm_async.kube.connection import Connection
from ocm_async.kube.transport import Fence, Limits
from ocm_async.runtime.cache.cluster import Cluster, open_cluster
from ocm_async.runtime.metrics import Metrics
from ocm_async.runtime.write.events import Recorder
from ocm_async.runtime.write.fights import Fights
from ocm_async.runtime.write.updates import ObjectLocks


@dataclass(frozen=True, kw_only=True)
class Term:
    """The objects that all controllers share from acquiring the Lease until losing it.

    A dry run has one too. Only the cluster's caches and the metrics outlast it.
    """

    cluster: Cluster
    metrics: Metrics
    fights: Fights
    locks: ObjectLocks = field(default_factory=ObjectLocks)
    # The fence stops writes once the Lease is lost. Both are None in a dry run, which cannot write.
    fence: Fence | None = None
    recorder: Recorder | None = None
    # When the Lease was gained. No controller works until its caches are as new as that.
    elected_at: float = -math.inf
    # In a plan, each change is laid into the caches, where other controllers see it.
    assumes_changes: bool = False

    @asynccontextmanager
    async def connect(
        self, connection: Connection, limits: Limits | None = None
    ) -> AsyncIterator[Cluster]:
        """Reach another cluster. Its state never counts towards readiness."""
        limits = limits or self.cluster.client.limits
        observe = self.metrics.request_observer(None)
        async with open_cluster(connection, limits, observe=observe) as remote:
            self.metrics.caches.clusters[remote] = "remote"
            try:
                yield remote
            finally:
                del self.metrics.caches.clusters[remote]
