"""What one edit of a MultiClusterConfigMap costs the admin cluster, until all clusters answer.

The admin cluster's operator is a real process. The agents are simulated in this one: each has its
own account, connections and watch, and answers without making a copy. Bytes are all that
kube-apiserver reads and writes, so they include its traffic with etcd.
"""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio
import orjson
import psutil
from anyio.abc import TaskStatus

from benchmarks.hub import (
    Arrivals,
    besides_lists_and_watches,
    cluster_names,
    current_version,
    following,
    for_each,
    requests_served,
)
from benchmarks.limit import bare_loop
from benchmarks.results import Result
from benchmarks.subject import OURS, Running, Subject
from ocm_async.apis.base.record import Key
from ocm_async.apis.delivery import Delivery, delivery_name
from ocm_async.apis.multicluster import MultiClusterConfigMap, State
from ocm_async.kube.client import Client
from ocm_async.kube.errors import Unavailable
from ocm_async.kube.resource import Json, Selection
from ocm_async.multicluster.members import AGENT, namespace_of
from ocm_async.sandbox.admin import Admin, condition, sandbox_cluster
from ocm_async.sandbox.control_plane import control_plane
from ocm_async.sandbox.crds import read_definitions
from ocm_async.sandbox.members import join

SEEN = "Every agent has seen the edit, s"
COMPLETE = "DeployComplete, s"
REQUESTS = "Requests"
STATUS_WRITES = "Of those, writes of the source's status"
BYTES = "Through the API server, MB"

_CRDS = Path(__file__).parents[1] / "deploy/chart/files/multicluster-crds"
_KIND = MultiClusterConfigMap.resource.kind
_KEY = Key("shop", "settings")
_DELIVERY = delivery_name(MultiClusterConfigMap, _KEY)
_ADMIN = Subject(OURS.name, f"{OURS.command} --controllers=multicluster --no-leader-elect")


def applied(clusters: Sequence[str], value: str) -> Json:
    """The source as `kubectl apply` sends it, with a second copy of itself in an annotation."""
    metadata = {"name": _KEY.name, "namespace": _KEY.namespace}
    body = {
        "apiVersion": MultiClusterConfigMap.resource.api_version,
        "kind": _KIND,
        "metadata": metadata,
        "spec": {
            "placement": {"clusters": [{"name": each} for each in clusters]},
            "template": _template(value),
        },
    }
    last = {"kubectl.kubernetes.io/last-applied-configuration": orjson.dumps(body).decode()}
    return body | {"metadata": metadata | {"annotations": last}}


async def prepare(clusters: int, crds: Path | None, saved: Path) -> None:
    """It always takes our own CRDs, since only they tell when an edit is complete."""
    names = cluster_names(clusters)
    async with sandbox_cluster(read_definitions(_CRDS)) as admin:
        await admin.create("Namespace", _KEY.namespace)
        await for_each(names, lambda name: join(admin, name, _KEY.namespace))
        await admin.create_from(applied(names, "old"))
        with Running(_ADMIN, admin.plane) as operator:
            async with _simulated(admin, names):
                await operator.unless_it_exits(admin.until(_KIND, str(_KEY), _is_complete))
        admin.plane.stop_and_save(saved)


async def measure(clusters: int, saved: Path, result: Result) -> None:
    names, complete, versions = cluster_names(clusters), Arrivals(), list[str]()

    def on_change(source: Json) -> None:
        versions.append(source["metadata"]["resourceVersion"])
        if _is_complete(source):
            complete.add(_KEY.name)

    async with _restored(saved) as admin, _simulated(admin, names) as saw_edit:
        with Running(_ADMIN, admin.plane) as operator:
            await operator.unless_it_exits(operator.until_quiet())
            async with following(admin, _KIND, on_change), _counted(admin, result) as started:
                await admin.patch(_KIND, str(_KEY), applied(names, "new"))
                done = await operator.unless_it_exits(complete.until_count(1))
    result.figures[COMPLETE] = done - started
    result.figures[SEEN] = await saw_edit.until_count(clusters) - started
    result.figures[STATUS_WRITES] = len(versions) - 1


async def measure_limit(clusters: int, saved: Path, result: Result) -> None:
    """The edit, and for each cluster a new Delivery and its answer. Nobody watches."""
    names = cluster_names(clusters)
    refs = [f"{namespace_of(name)}/{_DELIVERY}" for name in names]
    spec = {"spec": {"source": {"generation": 2}, "template": _template("new")}}
    async with _restored(saved) as admin, bare_loop(admin) as loop:
        stored = await admin.until(_KIND, str(_KEY))
        entries = [it | {"observedGeneration": 2} for it in stored["status"]["clusters"]]
        async with _counted(admin, result) as started:
            await loop.patch(_KIND, str(_KEY), applied(names, "new"))
            await for_each(refs, lambda ref: loop.patch("Delivery", ref, spec))
            await for_each(refs, lambda ref: loop.patch("Delivery", ref, _answer(2), "/status"))
            await loop.patch(_KIND, str(_KEY), {"status": {"clusters": entries}}, "/status")
            done = time.monotonic()
    result.figures |= {COMPLETE: done - started, STATUS_WRITES: 1}


@asynccontextmanager
async def _restored(saved: Path) -> AsyncIterator[Admin]:
    async with control_plane(saved) as plane, Client(plane.connection) as client:
        admin = Admin(plane, client)
        for kind in (_KIND, "Delivery"):
            await current_version(admin, kind)
        yield admin


@asynccontextmanager
async def _counted(admin: Admin, result: Result) -> AsyncIterator[float]:
    def bytes_moved() -> int:
        counters = psutil.Process(admin.plane.api_server_pid()).io_counters()
        return int(counters.read_chars + counters.write_chars)

    served, moved = await requests_served(admin), bytes_moved()
    yield time.monotonic()
    result.figures[BYTES] = (bytes_moved() - moved) / 1e6
    result.figures[REQUESTS] = besides_lists_and_watches(await requests_served(admin) - served)


@asynccontextmanager
async def _simulated(admin: Admin, names: Sequence[str]) -> AsyncIterator[Arrivals]:
    """Gives when each cluster first saw a Delivery that it had not answered."""
    saw_edit = Arrivals()

    async def agent(name: str, *, task_status: TaskStatus[None]) -> None:
        selection, version = Selection(namespace_of(name)), ""
        token = await admin.token_for(f"{selection.namespace}/{AGENT}")
        connection = replace(admin.plane.connection, token=token.encode())

        def on_event(event: str, body: Json, size: int) -> None:
            nonlocal version
            version, generation = (
                body["metadata"].get(it) for it in ("resourceVersion", "generation")
            )
            if (
                event != "BOOKMARK"
                and body.get("status", {}).get("observedGeneration") != generation
            ):
                saw_edit.add(name)
                path = Delivery.resource.path(selection.namespace, _DELIVERY, "status")
                tasks.start_soon(client.patch, path, _answer(generation))

        async with Client(connection) as client:
            page = await client.list_page(Delivery.resource, selection)
            for body in page.items:
                on_event("ADDED", body, 0)
            version = page.version
            task_status.started()
            while True:
                with suppress(Unavailable):
                    await client.watch(
                        Delivery.resource, selection, version, lambda: None, on_event
                    )

    async with anyio.create_task_group() as tasks:
        await for_each(names, lambda name: tasks.start(agent, name))
        yield saw_edit
        tasks.cancel_scope.cancel()


def _template(value: str) -> Json:
    return {"data": {"settings": value.ljust(1000)}}


def _answer(generation: int) -> Json:
    message = f"ConfigMap {'created' if generation == 1 else 'updated'}"
    return {
        "status": {"state": State.SUCCEEDED, "message": message, "observedGeneration": generation}
    }


def _is_complete(source: Json) -> bool:
    complete = condition(source, "DeployComplete")
    current = complete.get("observedGeneration") == source["metadata"]["generation"]
    return bool(current and complete["status"] == "True")
