"""The real operator, as `--controllers=addon-manager` with default flags, on the simulated hub."""

import asyncio
import contextvars
import random
from contextlib import nullcontext

import anyio

from ocm_async import clock
from ocm_async.cli.run import RunOptions
from ocm_async.kube.connection import Connection
from ocm_async.reports.fleet_view import following
from ocm_async.runtime.cache.cluster import open_cluster
from ocm_async.runtime.process.supervisor import Supervisor
from ocm_async.runtime.settings import ClusterSettings
from tests.sim.loop import Process, process
from tests.sim.server import Link


class _Settings(ClusterSettings):
    def connection(self):
        return Connection(server=f"http://{self.context}")


class _Supervisor(Supervisor):
    def _endpoints(self):
        return nullcontext("")


class Replica(Process):
    def __init__(self, name, world):
        super().__init__()
        dice = random.Random(f"{world.story.seed} {name}")
        self.link = Link(world.store, name, lambda: dice.choice([0.002, 0.005, 0.02, 0.1]))
        self.link.fault = world.fault_for
        world.links[name] = self.link
        options, skew = RunOptions(controllers="addon-manager"), dice.uniform(-3, 3)
        controllers, required = options.chosen()
        settings = _Settings(context=name), options.lease, options.running
        self._supervisor = _Supervisor(controllers, *settings, required)
        # Twenty samples a second would be most of a run.
        self._supervisor.metrics.measure_loop_lag = anyio.sleep_forever
        self._world, self._scope = world, anyio.CancelScope()
        context = contextvars.copy_context()
        context.run(process.set, self)
        own = clock.Clock(lambda: world.wall() + skew, world.loop.time, dice)
        context.run(clock.current.set, own)
        self.task = context.run(asyncio.create_task, self._run())

    @property
    def leads(self):
        return self._supervisor._election is not None and self._supervisor._election.leading

    def kill(self):
        """It gets no chance to release its Lease. What it has sent still arrives."""
        self.link.up = False
        self._world.loop.thaw(self)
        self._scope.cancel()

    async def _run(self):
        with self._scope:
            try:
                await self._supervisor.run()
            except Exception as error:
                if self.link.up:
                    self._world.oracle.breaks("crash", f"the operator ended with {error!r}")


async def reported_status(world):
    """What `ocm-async status logs` finds."""
    world.links["status"] = Link(world.store, "status")
    async with (
        open_cluster(Connection(server="http://status")) as hub,
        following(hub, "logs") as view,
    ):
        [status] = await view.look()
    return status
