"""What one edit of a wrapper costs the admin cluster, until every placed cluster has reported.

The admin cluster's operator is a real process. The agents are simulated in this one: each has its
own connections, informer and work queue, and reports success without making a copy. Bytes are all
that kube-apiserver reads and writes, so they include its traffic with etcd.
"""

import itertools
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio
import orjson
import psutil
from anyio.abc import TaskStatus
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.hub import Arrivals, cluster_names, current_version, for_each
from benchmarks.results import Result
from benchmarks.subject import OURS, Running, Subject
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import timestamp
from ocm_async.apis.multicluster import MultiClusterConfigMap, Report, State, Wrapper
from ocm_async.controllers.multicluster.agent.reporting import tell_admin
from ocm_async.controllers.multicluster.agent.session import watch_originals
from ocm_async.controllers.multicluster.status import Reporter
from ocm_async.kube.client import Client
from ocm_async.kube.resource import Json, Selection
from ocm_async.runtime import (
    Cluster,
    Conflict,
    Context,
    Controller,
    Informer,
    Source,
    Unavailable,
    jittered,
    next_delay,
)
from ocm_async.runtime.cache.cluster import open_cluster
from ocm_async.runtime.loop.runner import Runner
from ocm_async.runtime.loop.term import Term
from ocm_async.runtime.process.metrics import Metrics
from ocm_async.runtime.process.settings import RunSettings
from ocm_async.runtime.write.fights import Fights
from ocm_async.sandbox.admin import Admin, condition, sandbox_cluster
from ocm_async.sandbox.control_plane import control_plane
from ocm_async.sandbox.crds import read_definitions
from ocm_async.sandbox.waiting import eventually

SEEN = "Every agent has seen the edit, s"
COMPLETE = "DeployComplete, s"
REQUESTS = "Requests"
WRITES = "Reports sent"
CONFLICTS = "Conflicts"
BYTES = "Through the API server, MB"
FLOOR = "Every version to every agent would be, MB"
SIZE = "Size of the wrapper, kB"

_CRDS = Path(__file__).parents[1] / "deploy/multicluster-crds"
_RESOURCE = MultiClusterConfigMap.resource
_KEY = Key("shop", "settings")
_QUIET_WRAPPERS = 5
_ADMIN = Subject(OURS.name, f"{OURS.command} --controllers=multicluster --no-leader-elect")
_MOST_AT_ONCE = 100  # clusters; with many more, the agents of that way do not finish


@dataclass(frozen=True)
class Way:
    """How agents follow a wrapper and report on it."""

    name: str
    mutes: bool
    tell: Callable[[Report, Wrapper, Source[Wrapper], Cluster, Context], Awaitable[None]]


async def tell_at_once(
    report: Report, original: Wrapper, source: Source[Wrapper], admin: Cluster, ctx: Context
) -> None:
    """Five tries between backoffs, as in 0.1.0, but with only one read for each."""
    if original.report_of(report.name) == report:
        return
    path, delay = _RESOURCE.path(*original.key), 0.0
    for attempt in itertools.count(1):
        body = await admin.client.get(path)
        del body["metadata"]["managedFields"]
        entries = {each["name"]: each for each in body["status"].get("clusters", ())}
        entries[report.name] = codec.encode(report)
        body["status"]["clusters"] = list(entries.values())
        with suppress(Conflict):
            await admin.client.put(f"{path}/status", body)
            return
        if attempt % 5 == 0:
            await anyio.sleep(jittered(delay := next_delay(delay, cap=300)))


IN_TURNS = Way(OURS.name, True, tell_admin)
AT_ONCE = Way("watch all, report at once", False, tell_at_once)


def ways_for(clusters: int) -> list[Way]:
    return [IN_TURNS, AT_ONCE] if clusters <= _MOST_AT_ONCE else [IN_TURNS]


def applied(name: str, clusters: Sequence[str], value: str) -> Json:
    """A wrapper as `kubectl apply` sends it, with a second copy of itself in an annotation."""
    metadata = {"name": name, "namespace": _KEY.namespace}
    body = {
        "apiVersion": _RESOURCE.api_version,
        "kind": _RESOURCE.kind,
        "metadata": metadata,
        "spec": {
            "placement": {"clusters": [{"name": each} for each in clusters]},
            "template": {"data": {"settings": value.ljust(1000)}},
        },
    }
    last = {"kubectl.kubernetes.io/last-applied-configuration": orjson.dumps(body).decode()}
    return body | {"metadata": metadata | {"annotations": last}}


async def prepare(clusters: int, crds: Path | None, saved: Path) -> None:
    """It always takes our own CRDs, since only they tell when an edit is complete."""
    names = cluster_names(clusters)
    quiet = {f"quiet-{number}": names[:3] for number in range(_QUIET_WRAPPERS)}
    done = {"state": State.SUCCEEDED, "message": _message(1), "observedGeneration": 1}
    async with sandbox_cluster(read_definitions(_CRDS)) as admin:
        await admin.create("Namespace", _KEY.namespace)
        for name, placed in {_KEY.name: names, **quiet}.items():
            await admin.create_from(applied(name, placed, "old"))
            entries = [{"name": each, "lastUpdateTime": timestamp(), **done} for each in placed]
            ref = f"{_KEY.namespace}/{name}"
            await admin.patch_status(_RESOURCE.kind, ref, {"clusters": entries})
        admin.plane.stop_and_save(saved)


async def measure(way: Way, clusters: int, saved: Path, result: Result) -> None:
    async with control_plane(saved) as plane, Client(plane.connection) as client:
        admin, names = Admin(plane, client), cluster_names(clusters)
        await current_version(admin, _RESOURCE.kind)
        with Running(_ADMIN, plane) as operator:
            await operator.unless_it_exits(admin.until(_RESOURCE.kind, str(_KEY), _is_complete))
            async with simulated(admin, dict.fromkeys(names, way)) as agents:
                await operator.until_quiet()
                await operator.unless_it_exits(_measure_edit(admin, names, agents, result))


class Agents:
    def __init__(self, admin: Admin) -> None:
        self.saw_edit = Arrivals()
        self._informers: list[Informer[Wrapper]] = []
        self._admin = admin
        self._metrics = Metrics()

    async def run(self, name: str, way: Way, *, task_status: TaskStatus[None]) -> None:
        watch = watch_originals(name, MultiClusterConfigMap, _KEY.namespace)
        if not way.mutes:
            plain = Source(watch.source.kind, namespace=_KEY.namespace, trim=watch.source.trim)
            watch = replace(watch, source=plain)

        async def reconcile(ctx: Context) -> None:
            original = ctx.cached(watch.source).get(ctx.key)
            if original is None or not original.is_placed_on(name):
                return
            if original.generation > 1:
                self.saw_edit.add(name)
            message = _message(original.generation)
            report = ctx.state(Reporter).report(original, name, State.SUCCEEDED, message)
            await way.tell(report, original, watch.source, cluster, ctx)

        settings = RunSettings(workers=1)
        async with (
            open_cluster(self._admin.plane.connection) as cluster,
            anyio.create_task_group() as tasks,
        ):
            runner = Runner(Controller(name="agent", primary=watch, reconcile=reconcile), cluster)
            term = Term(
                cluster=cluster,
                metrics=self._metrics,
                fights=Fights(settings.fight_threshold),
                controllers=(),
                fence=lambda: None,
            )
            tasks.start_soon(runner.keep_caches, settings.discovery_period)
            tasks.start_soon(runner.work, term, settings)
            await runner.synced.wait()
            self._informers += cluster.informers()
            task_status.started()

    def all_watch(self, version: str) -> bool:
        """Whether each has that version of the wrapper, and has stopped polling."""
        return all(
            (seen := each.store.get(_KEY))
            and seen.version == version
            and not (each.muting and each.muting.left_out)
            for each in self._informers
        )


@asynccontextmanager
async def simulated(admin: Admin, ways: dict[str, Way]) -> AsyncIterator[Agents]:
    """An agent for each of these clusters."""
    agents = Agents(admin)
    async with anyio.create_task_group() as tasks:
        await for_each(ways, lambda name: tasks.start(agents.run, name, ways[name]))
        yield agents
        tasks.cancel_scope.cancel()


class _PlainWatch:
    """It is sent every version, as each agent would be that never polled."""

    def __init__(self, version: str) -> None:
        self.size = self.total = 0  # bytes
        self.complete = Arrivals()
        self.last_change = self._version = version

    async def run(self, client: Client) -> None:
        selection = Selection(_KEY.namespace)
        while True:
            with suppress(Unavailable):  # the agents can keep this process too busy to read
                await client.watch(
                    _RESOURCE, selection, self._version, lambda: None, self._on_event
                )

    def _on_event(self, event: str, body: Json, size: int) -> None:
        self._version = body["metadata"]["resourceVersion"]
        if event == "MODIFIED" and codec.key_of(body) == _KEY:
            self.size, self.total, self.last_change = size, self.total + size, self._version
            if _is_complete(body):
                self.complete.add(_KEY.name)


async def _measure_edit(admin: Admin, names: list[str], agents: Agents, result: Result) -> None:
    plain, figures = _PlainWatch(await current_version(admin, _RESOURCE.kind)), result.figures
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(plain.run, admin.client)
        served_before = await _served(admin)
        bytes_before, started = _bytes_moved(admin), time.monotonic()
        await admin.patch(_RESOURCE.kind, str(_KEY), applied(_KEY.name, names, "new"))
        figures[SEEN] = await agents.saw_edit.until_count(len(names)) - started
        figures[COMPLETE] = await plain.complete.until_count(1) - started
        await eventually(lambda: agents.all_watch(plain.last_change), "quiet", seconds=300)
        figures[BYTES] = (_bytes_moved(admin) - bytes_before - plain.total) / 1e6
        served = await _served(admin) - served_before
        tasks.cancel_scope.cancel()
    figures[FLOOR] = plain.total * len(names) / 1e6
    figures[REQUESTS] = served.total()
    figures[WRITES] = sum(count for (verb, _), count in served.items() if verb == "PUT")
    figures[CONFLICTS] = sum(count for (_, code), count in served.items() if code == "409")
    figures[SIZE] = plain.size / 1e3


def _message(generation: int) -> str:
    return f"ConfigMap {'created' if generation == 1 else 'updated'}"


def _is_complete(wrapper: Json) -> bool:
    complete = condition(wrapper, "DeployComplete")
    current = complete.get("observedGeneration") == wrapper["metadata"]["generation"]
    return bool(current and complete["status"] == "True")


def _bytes_moved(admin: Admin) -> int:
    counters = psutil.Process(admin.plane.api_server_pid()).io_counters()
    return int(counters.read_chars + counters.write_chars)


async def _served(admin: Admin) -> Counter[tuple[str, str]]:
    """The server's own count of requests for wrappers, by verb and status code."""
    lines = (await admin.client.text("/metrics")).splitlines()
    wanted = [it for it in lines if it.startswith("apiserver_request_total{")]
    served: Counter[tuple[str, str]] = Counter()
    for family in text_string_to_metric_families("\n".join(wanted)):
        for sample in family.samples:
            if sample.labels["resource"] == _RESOURCE.plural:
                served[sample.labels["verb"], sample.labels["code"]] += int(sample.value)
    return served
