"""Ten template add-ons are installed on every cluster and then upgraded: a hub's real work."""

import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio

from benchmarks import addons, slots
from benchmarks.addons import ADDONS, EVERYWHERE, FIRST, MANAGER, SECOND, WORK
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
    writes_while_idle,
)
from benchmarks.limit import BareLoop, Write, bare_loop
from benchmarks.rehearsal import recast, rehearse
from benchmarks.results import Result
from benchmarks.subject import OURS, Running, Subject
from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.admin import Admin
from ocm_async.sandbox.work_agent import work_agent

PHASES = {"Install": FIRST, "Upgrade": SECOND}


async def prepare(clusters: int, crds: Path | None, saved: Path, scale: int = 1) -> None:
    async with filling(clusters, crds, saved) as hub:
        await addons.choose(hub, EVERYWHERE, cluster_names(clusters))
        await rollouts.add_hub_role(hub, addons.ROLE)
        for addon in ADDONS:
            await addons.add_templates(hub, addon, scale)


async def measure(subject: Subject, clusters: int, saved: Path, result: Result) -> None:
    subject, figures = MANAGER if subject is OURS else subject, result.figures
    async with restored(saved) as hub, work_agent(hub):
        with Running(subject, hub.plane) as running:
            await running.until_quiet()
            for phase, version in PHASES.items():
                async with _timed(hub, phase, clusters, result, running) as done:
                    await addons.want(hub, ADDONS, version)
                    await running.unless_it_exits(done())
            figures["CPU time, s"] = running.cpu_seconds()
            figures["Peak memory, MiB"] = running.peak_mebibytes()
            figures["Writes while idle"] = await writes_while_idle(hub)
            if subject is MANAGER:
                await _record_stall(running, result)
                await _time_reports(hub, clusters, result)
            await running.stop()
        await _measure_restart(hub, subject, clusters, result)


async def measure_limit(clusters: int, saved: Path, result: Result) -> None:
    async with restored(saved) as hub, work_agent(hub), bare_loop(hub) as loop:
        scripts, refs = await rehearse(hub), addon_refs(clusters)
        for phase, version in PHASES.items():
            async with (
                watching(hub, WORK, addons.is_answered) as reports,
                _timed(hub, phase, clusters, result, None) as done,
            ):
                await for_each(refs, partial(replay, loop, scripts[version].deploy, None))
                await for_each(refs, partial(replay, loop, scripts[version].complete, reports))
                await done()


async def replay(loop: BareLoop, writes: Sequence[Write], after: Arrivals | None, ref: str) -> None:
    if after:
        await after.until_seen(addons.work_of(ref))
    for write in recast(writes, ref):
        await loop.send(write)


@asynccontextmanager
async def _timed(
    hub: Admin, phase: str, clusters: int, result: Result, running: Running | None
) -> AsyncIterator[Callable[[], Awaitable[float]]]:
    """Yields what waits until every add-on is available on the phase's version."""
    total = clusters * ADDONS_PER_CLUSTER
    async with addons.completions(hub, PHASES[phase]) as complete:
        before, started = besides_lists_and_watches(await requests_served(hub)), time.monotonic()
        yield lambda: complete.until_count(total)
    result.figures[f"{phase}, s"] = max(complete.at.values()) - started
    after = besides_lists_and_watches(await requests_served(hub))
    sent = (await running.until_at_rest(hub) if running else after) - before
    result.figures[f"{phase}, requests per add-on"] = sent / total


async def _record_stall(running: Running, result: Result) -> None:
    name = "Longest event-loop stall, ms"
    lag = await running.metric("ocm_async_event_loop_lag_max_seconds")
    result.figures[name] = max(result.figures.get(name, 0), lag * 1000)


async def _time_reports(hub: Admin, clusters: int, result: Result) -> None:
    for words in (["status"], ["explain", cluster_names(clusters)[-1], ADDONS[-1]]):
        command = [sys.executable, "-m", "ocm_async", *words]
        started = time.monotonic()
        await anyio.run_process([*command, f"--kubeconfig={hub.plane.kubeconfig}"])
        result.figures[f"`{words[0]}`, s"] = time.monotonic() - started


async def _measure_restart(hub: Admin, subject: Subject, clusters: int, result: Result) -> None:
    # It joins while the subject is down, and comes last in every list: the worst case.
    new, figures = "zz-after-restart", result.figures
    await fleet.add_cluster(hub, new)
    await addons.choose(hub, EVERYWHERE, [*cluster_names(clusters), new])
    async with addons.completions(hub, SECOND) as complete:
        before, started = besides_lists_and_watches(await requests_served(hub)), time.monotonic()
        with Running(subject, hub.plane) as running:
            served = await running.unless_it_exits(complete.until_seen(f"{new}/{ADDONS[-1]}"))
            figures["Restart to new add-on, s"] = served - started
            figures["Requests in that restart"] = await running.until_at_rest(hub) - before
            figures["Peak memory in that restart, MiB"] = running.peak_mebibytes()
            if subject is MANAGER:
                await running.unless_it_exits(slots.measure(hub, clusters, result))
                await _record_stall(running, result)
