"""How soon a standby works after its leader ends, with the default Lease timings."""

import signal
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.hub import ADDONS_PER_CLUSTER, cluster_names, requests_served, restored
from benchmarks.results import Result
from benchmarks.subject import OURS, Running
from benchmarks.tokens import ready_addons
from ocm_async.sandbox import fleet

_ROUNDS = 3


async def measure(clusters: int, saved: Path, result: Result) -> None:
    """`saved` is a hub that was prepared for the token case."""
    figures, lists = result.figures, 0
    async with restored(saved) as hub, ready_addons(hub) as ready:
        with ExitStack() as stack:
            leader = stack.enter_context(Running(OURS, hub.plane))
            await ready.until_count(clusters * ADDONS_PER_CLUSTER)
            for number, ending in enumerate([signal.SIGTERM, signal.SIGKILL] * _ROUNDS):
                standby = stack.enter_context(Running(OURS, hub.plane))
                await standby.until_quiet()
                before, ended = await requests_served(hub), time.monotonic()
                await leader.stop(ending)
                ref = f"{cluster_names(clusters)[-1]}/failover-{number}"
                await fleet.add_addon(hub, ref)
                seconds = await ready.until_seen(ref) - ended
                row = f"{ending.name} to new add-on, worst of {_ROUNDS}, s"
                figures[row] = max(seconds, figures.get(row, 0))
                lists += (await requests_served(hub) - before)["LIST"]
                leader = standby
    figures["Lists during failovers"] = lists
