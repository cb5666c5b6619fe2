"""What all controllers share for one term of leadership, or for one dry run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ocm_async.kube.connection import Connection
from ocm_async.kube.transport import Fence, Limits
from ocm_async.runtime.cluster import Cluster, open_cluster
from ocm_async.runtime.events import Recorder
from ocm_async.runtime.fights import Fights
from ocm_async.runtime.metrics import Metrics


@dataclass(frozen=True, kw_only=True)
class Environment:
    cluster: Cluster
    metrics: Metrics
    fights: Fights
    # Both are None in a dry run, which therefore has no means to write.
    fence: Fence | None = None
    recorder: Recorder | None = None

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
