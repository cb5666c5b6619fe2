"""Every add-on asks for tokens. How fast are they served, at what cost, and what follows?"""

import math
import statistics
import time
from contextlib import AbstractAsyncContextManager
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
    writes_while_idle,
)
from benchmarks.limit import bare_loop
from benchmarks.results import Result
from benchmarks.subject import OURS, Running, Subject
from ocm_async.sandbox import fleet
from ocm_async.sandbox.admin import Admin

_REPAIRS = 100
_REPAIR_PATIENCE = 15.0  # seconds


async def prepare(clusters: int, crds: Path | None, saved: Path) -> None:
    async with filling(clusters, crds, saved) as hub:
        await for_each(addon_refs(clusters), lambda ref: fleet.add_addon(hub, ref))


async def measure_limit(clusters: int, saved: Path, result: Result) -> None:
    async with restored(saved) as hub, ready_addons(hub) as ready, bare_loop(hub) as loop:
        before, started = await requests_served(hub), time.monotonic()
        await for_each(addon_refs(clusters), loop.give_tokens)
        await _record_convergence(ready, clusters, started, result)
        sent = besides_lists_and_watches(await requests_served(hub) - before)
        result.figures["Requests per add-on"] = sent / len(ready.at)


async def measure(subject: Subject, clusters: int, saved: Path, result: Result) -> None:
    figures = result.figures
    async with restored(saved) as hub:
        before, started = await requests_served(hub), time.monotonic()
        with Running(subject, hub.plane) as running:
            async with ready_addons(hub) as ready:
                await running.unless_it_exits(_record_convergence(ready, clusters, started, result))
            figures["CPU time, s"] = running.cpu_seconds()
            figures["Peak memory, MiB"] = running.peak_mebibytes()
            converged = await running.until_at_rest(hub)
            sent = converged - besides_lists_and_watches(before)
            figures["Requests per add-on"] = sent / len(ready.at)
            figures["Writes while idle"] = await writes_while_idle(hub)
            repairs = await _time_repairs(hub, addon_refs(1))
            figures["Repair, median, ms"] = statistics.median(repairs) * 1000
            if subject is OURS:
                await _force_relist(hub, running, clusters)
                figures["Peak memory, MiB"] = running.peak_mebibytes()
                lag = await running.metric("ocm_async_event_loop_lag_max_seconds")
                figures["Longest event-loop stall, ms"] = lag * 1000
            await running.stop()
        await _measure_restart(hub, subject, clusters, result)
    await _measure_repair_behind_backlog(subject, saved, result)


def ready_addons(hub: Admin) -> AbstractAsyncContextManager[Arrivals]:
    return watching(
        hub, "ManagedClusterAddOn", lambda it: fleet.token_condition(it).get("status") == "True"
    )


async def _record_convergence(
    ready: Arrivals, clusters: int, started: float, result: Result
) -> None:
    total = clusters * ADDONS_PER_CLUSTER
    result.figures["Start to all ready, s"] = await ready.until_count(total) - started


async def _time_repairs(hub: Admin, refs: list[str], rounds: int = 4) -> list[float]:
    """From the reply to a Role's deletion until a watch shows it again.

    Few rounds, since deleting one Role over and over is a write fight, and we would back off.
    """
    seconds = []
    async with watching(hub, "Role", namespace=refs[0].partition("/")[0]) as roles:
        for role in [f"{ref}-token-role" for ref in refs] * rounds:
            roles.at.pop(role, None)
            await hub.delete("Role", role)
            deleted = time.monotonic()
            with anyio.move_on_after(_REPAIR_PATIENCE) as patience:
                seconds.append(max(0.0, await roles.until_seen(role) - deleted))
            if patience.cancelled_caught:
                return [*seconds, math.inf]
    return seconds


async def _force_relist(hub: Admin, running: Running, clusters: int) -> None:
    """A restarted server has no history, so every watch gets 410."""
    hub.plane.stop_api_server()
    await hub.plane.start_api_server()
    ref = f"{cluster_names(clusters)[-1]}/after-relist"
    async with ready_addons(hub) as ready:
        await fleet.add_addon(hub, ref)
        await ready.until_seen(ref)
    await running.until_at_rest(hub)


async def _measure_restart(hub: Admin, subject: Subject, clusters: int, result: Result) -> None:
    # It is made while the subject is down, and comes last in every list: the worst case.
    ref = f"{cluster_names(clusters)[-1]}/zz-after-restart"
    await fleet.add_addon(hub, ref)
    async with ready_addons(hub) as ready:
        before, started = besides_lists_and_watches(await requests_served(hub)), time.monotonic()
        with Running(subject, hub.plane) as running:
            result.figures["Restart to new add-on, s"] = await ready.until_seen(ref) - started
            sent = await running.until_at_rest(hub) - before
            result.figures["Requests in that restart"] = sent


async def _measure_repair_behind_backlog(subject: Subject, saved: Path, result: Result) -> None:
    seconds: list[float] = []
    async with restored(saved) as hub, ready_addons(hub) as ready:
        with Running(subject, hub.plane):
            await ready.until_count(_REPAIRS)
            by_cluster: dict[str, list[str]] = {}
            for ref in ready.at:
                by_cluster.setdefault(ref.partition("/")[0], []).append(ref)
            for refs in by_cluster.values():
                if len(seconds) < _REPAIRS and math.inf not in seconds:
                    seconds += await _time_repairs(hub, refs, rounds=1)
    result.figures["Repair behind the backlog, p99, ms"] = (
        sorted(seconds)[math.ceil(0.99 * len(seconds)) - 1] * 1000
    )
