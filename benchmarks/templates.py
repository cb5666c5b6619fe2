"""Ten template add-ons are installed on every cluster and then upgraded: a hub's real work."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

import anyio

from benchmarks.hub import (
    ADDONS_PER_CLUSTER,
    Arrivals,
    addon_refs,
    besides_lists_and_watches,
    cluster_names,
    filling,
    for_each,
    requests_served,
    restored,
    watching,
)
from benchmarks.limit import bare_loop
from benchmarks.results import Result
from benchmarks.subject import OURS, Running, Subject
from ocm_async.kube.resource import Json
from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.admin import Admin, condition
from ocm_async.sandbox.rollouts import config, placed
from ocm_async.sandbox.work_agent import work_agent

MCA, PLACEMENT, ROLE = "ManagedClusterAddOn", "default/all", "agent"
ADDONS = [f"addon-{number}" for number in range(ADDONS_PER_CLUSTER)]
PHASES = {"Install": "v1", "Upgrade": "v2"}

_CLUSTERS_PER_DECISION = 100
_IDLE_WINDOW = 10.0  # seconds
_MANAGER = Subject(OURS.name, f"{OURS.command} --controllers=addon-manager")


async def prepare(clusters: int, crds: Path | None, saved: Path) -> None:
    names = cluster_names(clusters)
    firsts = range(0, clusters, _CLUSTERS_PER_DECISION)
    async with filling(clusters, crds, saved) as hub:
        groups = {f"g{first}": names[first:][:_CLUSTERS_PER_DECISION] for first in firsts}
        await rollouts.schedule(hub, PLACEMENT, groups)
        await rollouts.add_hub_role(hub, ROLE)
        for addon in ADDONS:
            for version in PHASES.values():
                await hub.create("AddOnTemplate", f"{addon}-{version}", spec=_spec(addon, version))


async def measure(subject: Subject, clusters: int, saved: Path, result: Result) -> None:
    subject, figures = _MANAGER if subject is OURS else subject, result.figures
    async with restored(saved) as hub, work_agent(hub):
        with Running(subject, hub.plane) as running:
            await running.until_quiet()
            for phase, version in PHASES.items():
                async with _timed(hub, phase, clusters, result, running) as done:
                    await _want(hub, version)
                    await running.unless_it_exits(done())
            figures["CPU time, s"] = running.cpu_seconds()
            figures["Peak memory, MiB"] = running.peak_mebibytes()
            before = await running.until_at_rest(hub)
            await anyio.sleep(_IDLE_WINDOW)
            figures["Requests while idle"] = await running.until_at_rest(hub) - before
            if subject is _MANAGER:
                lag = await running.metric("ocm_async_event_loop_lag_max_seconds")
                figures["Longest event-loop stall, ms"] = lag * 1000
            await running.stop()
        await _measure_restart(hub, subject, clusters, result)


async def measure_limit(clusters: int, saved: Path, result: Result) -> None:
    async with restored(saved) as hub, work_agent(hub), bare_loop(hub) as loop:
        for phase, version in PHASES.items():

            async def deploy(ref: str, version: str = version) -> None:
                spec = _spec(ref.partition("/")[2], version)
                await loop.deploy(ref, spec, version, first=version == PHASES["Install"])

            async def complete(ref: str, version: str = version) -> None:
                await reports.until_seen(ref.replace("/", "/addon-") + "-deploy-0")
                await loop.complete(ref, version)

            async with (
                watching(hub, "ManifestWork", _is_answered) as reports,
                _timed(hub, phase, clusters, result, None) as done,
            ):
                await for_each(addon_refs(clusters), deploy)
                await for_each(addon_refs(clusters), complete)
                await done()


def _spec(addon: str, version: str) -> Json:
    return rollouts.template(addon, f"agent:{version}", ROLE)


async def _want(hub: Admin, version: str) -> None:
    for addon in ADDONS:
        placement = placed(PLACEMENT, config("addontemplates", f"{addon}-{version}"))
        await rollouts.define(hub, addon, [config("addontemplates")], placement)


@asynccontextmanager
async def _timed(
    hub: Admin, phase: str, clusters: int, result: Result, running: Running | None
) -> AsyncIterator[Callable[[], Awaitable[float]]]:
    """Yields what waits until every add-on is available on the phase's version."""
    total = clusters * ADDONS_PER_CLUSTER
    async with _completions(hub, PHASES[phase]) as complete:
        before, started = besides_lists_and_watches(await requests_served(hub)), time.monotonic()
        yield lambda: complete.until_count(total)
    result.figures[f"{phase}, s"] = max(complete.at.values()) - started
    after = besides_lists_and_watches(await requests_served(hub))
    sent = (await running.until_at_rest(hub) if running else after) - before
    result.figures[f"{phase}, requests per add-on"] = sent / total


def _completions(hub: Admin, version: str) -> AbstractAsyncContextManager[Arrivals]:
    def is_complete(addon: Json) -> bool:
        references = addon.get("status", {}).get("configReferences") or [{}]
        applied = references[0].get("lastAppliedConfig", {}).get("name", "")
        return applied.endswith(version) and condition(addon, "Available").get("status") == "True"

    return watching(hub, MCA, is_complete)


def _is_answered(work: Json) -> bool:
    generation: int = work["metadata"]["generation"]
    return bool(condition(work, "Available").get("observedGeneration") == generation)


async def _measure_restart(hub: Admin, subject: Subject, clusters: int, result: Result) -> None:
    # It joins while the subject is down, and comes last in every list: the worst case.
    new, names = "zz-after-restart", cluster_names(clusters)
    await fleet.add_cluster(hub, new)
    await rollouts.schedule(hub, PLACEMENT, {"g0": [*names[:_CLUSTERS_PER_DECISION], new]})
    async with _completions(hub, PHASES["Upgrade"]) as complete:
        before, started = besides_lists_and_watches(await requests_served(hub)), time.monotonic()
        with Running(subject, hub.plane) as running:
            served = await running.unless_it_exits(complete.until_seen(f"{new}/{ADDONS[-1]}"))
            result.figures["Restart to new add-on, s"] = served - started
            result.figures["Requests in that restart"] = await running.until_at_rest(hub) - before
