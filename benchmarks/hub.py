"""The hub that subjects work on: how it is filled, watched, and asked what it was sent."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

import anyio
from prometheus_client.parser import text_string_to_metric_families

from ocm_async.kube.client import Client
from ocm_async.kube.errors import Throttled, Unavailable
from ocm_async.kube.resource import Json, Selection
from ocm_async.sandbox import fleet
from ocm_async.sandbox.admin import Admin, sandbox_cluster
from ocm_async.sandbox.control_plane import control_plane
from ocm_async.sandbox.crds import definitions
from ocm_async.sandbox.waiting import eventually

T = TypeVar("T")

AT_A_TIME = 32
ADDONS_PER_CLUSTER = 10
# Without a resource it is discovery. The rest is the server's own housekeeping, and the election.
_NOT_COUNTED = {"", "leases", "endpoints", "endpointslices", "services"}
_WORK_AGENTS = ("manifestworks", "status")
_EVERYTHING = Selection()
_IDLE_WINDOW = 10.0  # seconds


def cluster_names(count: int) -> list[str]:
    return [f"cluster-{number:04}" for number in range(count)]


def addon_refs(clusters: int) -> list[str]:
    addons = [f"addon-{number}" for number in range(ADDONS_PER_CLUSTER)]
    return [f"{cluster}/{addon}" for cluster in cluster_names(clusters) for addon in addons]


async def for_each(items: Iterable[T], act: Callable[[T], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def drain() -> None:
        for item in remaining:
            await act(item)

    async with anyio.create_task_group() as tasks:
        for _ in range(AT_A_TIME):
            tasks.start_soon(drain)


@asynccontextmanager
async def filling(clusters: int, crds: Path | None, saved: Path) -> AsyncIterator[Admin]:
    """A hub with this many clusters. What it holds when the block ends is kept in `saved`."""
    async with sandbox_cluster(definitions("v1beta1", crds)) as hub:
        await for_each(cluster_names(clusters), lambda name: fleet.add_cluster(hub, name))
        yield hub
        hub.plane.stop_and_save(saved)


@asynccontextmanager
async def restored(saved: Path) -> AsyncIterator[Admin]:
    """A new control plane, so that every subject starts from the same state."""
    async with control_plane(saved) as plane, Client(plane.connection) as client:
        hub = Admin(plane, client)
        # The server fills its cache of a custom kind on first use. No subject should pay for that.
        for kind in ("ManagedCluster", "ManagedClusterAddOn"):
            await current_version(hub, kind)
        yield hub


async def current_version(hub: Admin, kind: str) -> str:
    path = (await hub.resource(kind)).collection()

    async def is_cached() -> bool:
        with suppress(Throttled, Unavailable):  # as a new server answers while it fills its cache
            return bool(await hub.client.get(f"{path}?resourceVersion=0&labelSelector=none"))
        return False

    await eventually(is_cached, f"the server to cache {kind}", seconds=300)
    return str((await hub.client.get(f"{path}?limit=1"))["metadata"]["resourceVersion"])


async def requests_served(hub: Admin) -> Counter[str]:
    """The server's own count, by verb."""
    lines = (await hub.client.text("/metrics")).splitlines()
    wanted = "\n".join(line for line in lines if line.startswith("apiserver_request_total{"))
    served: Counter[str] = Counter()
    for family in text_string_to_metric_families(wanted):
        for sample in family.samples:
            target = sample.labels["resource"], sample.labels["subresource"]
            if target[0] not in _NOT_COUNTED and target != _WORK_AGENTS:
                served[sample.labels["verb"]] += int(sample.value)
    return served


def besides_lists_and_watches(served: Counter[str]) -> int:
    return served.total() - served["LIST"] - served["WATCH"]


async def writes_while_idle(hub: Admin) -> int:
    before = await requests_served(hub)
    await anyio.sleep(_IDLE_WINDOW)
    served = await requests_served(hub) - before
    return besides_lists_and_watches(served) - served["GET"]


class Arrivals:
    """When each object was first seen in the awaited state."""

    def __init__(self) -> None:
        self.at: dict[str, float] = {}
        self._changed = anyio.Event()

    def add(self, ref: str) -> None:
        self.at.setdefault(ref, time.monotonic())
        self._changed.set()

    async def until_count(self, count: int) -> float:
        await self._until(lambda: len(self.at) >= count)
        return max(self.at.values())

    async def until_seen(self, ref: str) -> float:
        await self._until(lambda: ref in self.at)
        return self.at[ref]

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            if self._changed.is_set():
                self._changed = anyio.Event()
            await self._changed.wait()


@asynccontextmanager
async def following(
    hub: Admin, kind: str, on_change: Callable[[Json], None], selection: Selection = _EVERYTHING
) -> AsyncIterator[None]:
    """Polling a hub of this size would load the server more than the subject does."""
    resource, version = await hub.resource(kind), await current_version(hub, kind)

    def on_event(event: str, body: Json, size: int) -> None:
        nonlocal version
        version = body["metadata"]["resourceVersion"]
        if event in ("ADDED", "MODIFIED"):
            on_change(body)

    async def follow() -> None:
        while True:
            await hub.client.watch(resource, selection, version, lambda: None, on_event)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(follow)
        yield
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def watching(
    hub: Admin, kind: str, holds: Callable[[Json], object] = bool, namespace: str = ""
) -> AsyncIterator[Arrivals]:
    arrivals = Arrivals()

    def on_change(body: Json) -> None:
        if holds(body):
            arrivals.add(f"{body['metadata']['namespace']}/{body['metadata']['name']}")

    async with following(hub, kind, on_change, Selection(namespace)):
        yield arrivals
