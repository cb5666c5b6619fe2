"""One soak: edit all the time, break one thing after another, then check the result."""

import random
import time
from collections import Counter
from contextlib import contextmanager

import anyio

from ocm_async.kube.errors import Unavailable
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness import etcd
from tests.envtest.soak.expected import differences, until_as_expected
from tests.envtest.soak.replicas import FROZEN_MARK, Replica
from tests.envtest.soak.world import World

_EDITS_PER_FAULT = 15
_EDIT_PERIOD = 0.05  # seconds; it sets the pace of the workload, and nothing waits on it
_WRITES = "(POST|PATCH|DELETE) "
_ALLOWED_GROWTH = 1.15


class Soak:
    def __init__(self, hub, admin, lab, seed):
        self.world = World(hub, admin)
        self.tally = Counter()
        self._lab = lab
        self._dice = random.Random(seed)
        self._live, self._dead = [], []

    async def run(self, seconds):
        """Every fault happens at least once, however short the time."""
        await self.world.create()
        await self.world.start_admin(self._lab)
        self._live = [await Replica.start(self.world, self._lab) for _ in range(2)]
        survivable = [
            *(self.cut_watches, self.delay_watches, self.fail_requests, self.lose_replies),
            *(self.hang_writes, self.lose_admin, self.freeze_leader, self.restart_and_compact),
        ]
        await self._break([*survivable, self.kill_leader], seconds / 2)
        # No process is replaced in the second half, so that its memory can be compared.
        memory_before = max(replica.mebibytes() for replica in self._live)
        await self._break(survivable, seconds / 2, at_least_once=False)
        await self._check_result()
        memory = max(replica.mebibytes() for replica in self._live)
        assert memory < memory_before * _ALLOWED_GROWTH
        writes = sum(len(replica.writes()) for replica in self._live + self._dead)
        return {**self.tally, "writes": writes, "MiB": (round(memory_before), round(memory))}

    async def cut_watches(self):
        for _ in range(3):
            await self._edit(_EDITS_PER_FAULT // 3)
            self._dice.choice(self._live).proxy.cut()

    async def delay_watches(self):
        plural = self._dice.choice(["managedclusteraddons", "roles", "configmaps", "secrets"])
        with (await self._leader()).proxy.delaying_watches(f"WATCH .*/{plural}$"):
            await self._edit()

    async def fail_requests(self):
        status, luck = self._dice.choice([429, 500, 503]), random.Random(self._dice.random())
        with _ending(
            (await self._leader()).proxy.fail("", status, when=lambda _: luck.random() < 0.3)
        ):
            await self._edit()

    async def lose_replies(self):
        with _ending((await self._leader()).proxy.lose_reply(_WRITES)):
            await self._edit()

    async def hang_writes(self):
        """They land late, after the other replica has taken over and moved on."""
        leader = await self._leader()
        with _ending(leader.proxy.hang(_WRITES)), _ending(leader.proxy.fail(".*/leases", 503)):
            await self._edit()
            await self._leader(besides=leader)
            await self._edit()

    async def lose_admin(self):
        with (await self._leader()).admin_proxy.outage():
            await self._edit()

    async def freeze_leader(self):
        leader = await self._leader()
        leader.freeze()
        await _retried(lambda: self.world.set_addon(f"c0/{FROZEN_MARK}", "token"))
        await self._edit()
        await self._leader(besides=leader)
        leader.thaw()
        await self._edit()
        await _retried(lambda: self.world.set_addon(f"c0/{FROZEN_MARK}", None))

    async def kill_leader(self):
        leader = await self._leader()
        await self._edit()
        leader.process.kill()
        self._live.remove(leader)
        self._dead.append(leader)
        await self._edit()
        self._live.append(await Replica.start(self.world, self._lab))

    async def restart_and_compact(self):
        plane = self.world.hub.plane
        await self._edit()
        plane.stop_api_server()
        await etcd.compact(plane)
        await plane.start_api_server()
        await self._edit()

    async def _break(self, faults, seconds, at_least_once=True):
        deadline = time.monotonic() + seconds
        due = self._dice.sample(faults, len(faults)) if at_least_once else []
        while due or time.monotonic() < deadline:
            fault = due.pop() if due else self._dice.choice(faults)
            self.tally[fault.__name__] += 1
            await fault()

    async def _edit(self, count=_EDITS_PER_FAULT):
        for _ in range(count):
            await _retried(self.world.choose_edit(self._dice))
            self.tally["edits"] += 1
            await anyio.sleep(_EDIT_PERIOD)

    async def _leader(self, besides=None):
        async def find():
            for replica in self._live:
                if replica is not besides and await replica.metric("leader_election_master"):
                    return replica
            return None

        return await eventually(find, "a leader")

    async def _check_result(self):
        await until_as_expected(self.world, seconds=120)
        await eventually(self._resyncs_write_nothing, "writes to stop")
        assert await differences(self.world) == []
        for replica in self._live + self._dead:
            assert replica.writes_past_the_deadline() == []
            assert "Traceback" not in replica.process.log.read_text()

    async def _resyncs_write_nothing(self):
        async def passes():
            counter = 'controller_runtime_reconcile_total{controller="clustermanager-status"'
            return sum([await replica.metric(counter) for replica in self._live])

        writes, first = [len(replica.writes()) for replica in self._live], await passes()

        async def two_more():
            return await passes() >= first + 2

        await eventually(two_more, "two resyncs")
        return writes == [len(replica.writes()) for replica in self._live]


@contextmanager
def _ending(fault):
    try:
        yield
    finally:
        fault.end()


async def _retried(edit):
    """Our own connections go stale too when the server restarts."""

    async def done():
        try:
            await edit()
        except Unavailable:
            return False
        return True

    await eventually(done, "an edit to land")
