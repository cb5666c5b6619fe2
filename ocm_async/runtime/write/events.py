"""Kubernetes Events, deduplicated and rate-limited. A reconcile never waits for one."""

import asyncio
import hashlib
from collections import OrderedDict
from dataclasses import dataclass

import anyio
import structlog

from ocm_async import clock
from ocm_async.apis.base.record import Object
from ocm_async.apis.core import EVENTS
from ocm_async.apis.meta import timestamp
from ocm_async.kube.errors import AlreadyExists, Failure
from ocm_async.kube.resource import Json
from ocm_async.kube.transport import FIELD_MANAGER, Fence
from ocm_async.runtime.backoff import RateLimit
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.metrics import Metrics

log = structlog.get_logger()

REPEAT_AFTER = 300.0  # seconds before the same Event is sent again, with its new count
BURST = 25  # for each controller and reason, so that a flood of one kind hides no other
PER_SECOND = 0.5
_REMEMBERED = 4096
_LONGEST_MESSAGE = 1024


@dataclass
class _Series:
    """The repeats of one Event: the same object, reason and message."""

    count: int = 0
    sent_at: float = -float("inf")


class Recorder:
    """Sends Events in the background, like client-go's EventRecorder."""

    def __init__(self, cluster: Cluster, metrics: Metrics, fence: Fence) -> None:
        self._cluster = cluster
        self._metrics = metrics
        self._fence = fence
        self._series: OrderedDict[str, _Series] = OrderedDict()
        self._limit = RateLimit(BURST, PER_SECOND)
        self._outbox: asyncio.Queue[Json] = asyncio.Queue()

    def record(
        self, controller: str, about: Object, reason: str, message: str, warning: bool
    ) -> None:
        message = message[:_LONGEST_MESSAGE]
        digest = hashlib.sha256(f"{about.uid} {reason} {message}".encode()).hexdigest()[:16]
        series = self._series[digest] = self._series.pop(digest, _Series())
        if len(self._series) > _REMEMBERED:
            self._series.popitem(last=False)
        series.count += 1
        now = clock.monotonic()
        if now - series.sent_at < REPEAT_AFTER:
            return
        if self._limit.delay((controller, reason), now):
            self._metrics.events_dropped.inc()
            return
        self._limit.spend((controller, reason), now)
        series.sent_at = now
        resource = self._cluster.resource(type(about))
        self._outbox.put_nowait(
            {
                "metadata": {
                    "name": f"{about.name[:200].rstrip('.-')}.{digest}",
                    "namespace": about.namespace or "default",
                },
                "involvedObject": {
                    "apiVersion": resource.api_version,
                    "kind": resource.kind,
                    "namespace": about.namespace,
                    "name": about.name,
                    "uid": about.uid,
                },
                "type": "Warning" if warning else "Normal",
                "reason": reason,
                "message": message,
                "count": series.count,
                "firstTimestamp": timestamp(),
                "lastTimestamp": timestamp(),
                "source": {"component": f"{FIELD_MANAGER}/{controller}"},
            }
        )

    async def run(self) -> None:
        """Each Event has a task, so that a namespace that hangs delays no other's."""
        async with anyio.create_task_group() as tasks:
            while True:
                tasks.start_soon(self._deliver, await self._outbox.get())

    async def _deliver(self, event: Json) -> None:
        try:
            await self._send(event)
        except Failure as error:
            self._metrics.events_dropped.inc()
            log.debug("cannot record an Event", reason=event["reason"], error=str(error))

    async def _send(self, event: Json) -> None:
        client, namespace = self._cluster.client, event["metadata"]["namespace"]
        try:
            await client.post(EVENTS.collection(namespace), event, fence=self._fence)
        except AlreadyExists:
            patch = {key: event[key] for key in ("count", "lastTimestamp")}
            path = EVENTS.path(namespace, event["metadata"]["name"])
            await client.patch(path, patch, fence=self._fence)
