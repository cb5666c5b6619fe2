import asyncio
import random

import pytest

from ocm_async.apis.base.record import Key
from ocm_async.runtime.rounds import Priority, Run, running
from ocm_async.runtime.window import SMALLEST, WindowSize, WriteWindow
from ocm_async.sandbox.waiting import eventually

LARGEST = 64


def sizes_against(latency_at, size=None, writes=20_000):
    size, noise, seen = size or WindowSize(LARGEST), random.Random(7), []
    for _ in range(writes):
        size.observe(latency_at(int(size.value)) * noise.lognormvariate(0, 0.3))
        seen.append(int(size.value))
    return sorted(seen)


def server(cores, work=0.01, distance=0.0):
    return lambda in_flight: distance + work * max(1, in_flight / cores)


@pytest.mark.parametrize(
    ("latency_at", "least", "most"),
    [
        (server(cores=2), SMALLEST, 8),
        (server(cores=16), 16, 32),
        (server(cores=16, work=2), 16, 32),
        (server(cores=8, distance=0.3), 48, LARGEST),
    ],
    ids=["small", "large", "slow", "far"],
)
def test_the_window_keeps_a_server_busy_without_a_long_queue_in_it(latency_at, least, most):
    sizes = sizes_against(latency_at)
    assert least <= sizes[len(sizes) // 2] <= most


def test_a_slow_start_of_the_server_is_not_held_to_be_normal():
    size = WindowSize(LARGEST)
    sizes_against(server(cores=2, work=1), size, writes=100)
    sizes_against(server(cores=2), size, writes=40_000)
    assert sizes_against(server(cores=2), size, writes=1000)[500] <= 8


def test_a_server_that_slows_down_for_good_is_kept_busy_again():
    size = WindowSize(LARGEST)
    sizes_against(server(cores=16), size)
    assert sizes_against(server(cores=16, work=0.5), size)[10_000] >= 16


def test_writes_that_succeed_after_a_webhooks_timeout_still_count_as_hanging():
    size = WindowSize(LARGEST)
    sizes_against(lambda in_flight: 10, size, writes=100)
    assert size.hang_timeout == 1


class Patient(WindowSize):
    hang_timeout = 3600


class Writes:
    """Each lasts until it is ended."""

    def __init__(self, patient):
        self.window = WriteWindow(LARGEST)
        if patient:
            self.window.size = Patient(LARGEST)
        self.started, self.tasks, self._ends = [], {}, {}

    async def send(self, *refs):
        for ref in refs:
            self._ends[ref] = asyncio.Event()
            run = self.window.run(Key(*ref.split("/")), lambda ref=ref: self._write(ref))
            self.tasks[ref] = asyncio.create_task(run)
        await asyncio.sleep(0)

    async def _write(self, ref):
        self.started.append(ref)
        await self._ends[ref].wait()
        return ref

    async def end(self, *refs):
        for ref in refs:
            self._ends[ref].set()
        assert await asyncio.gather(*(self.tasks[ref] for ref in refs)) == list(refs)


async def test_a_lone_write_takes_the_next_free_place():
    writes, backlog = Writes(patient=True), [f"c{number}/logs" for number in range(12)]
    await writes.send(*backlog)
    await writes.end(*backlog[:SMALLEST])
    await writes.send("c0/staged")
    assert writes.started == backlog[: 2 * SMALLEST]

    await writes.end(backlog[SMALLEST], "c0/staged")
    assert writes.started[2 * SMALLEST] == "c0/staged"
    await writes.end(*backlog)


async def test_a_cma_does_not_use_up_the_turn_of_its_addons():
    writes, first = Writes(patient=True), [f"c{number}/logs" for number in range(SMALLEST)]
    await writes.send(*first, *(lone := ["/staged", "c0/staged", "c0/metrics"]))
    await writes.end(*first, *lone)
    assert writes.started == [*first, *lone]


async def test_cancelled_writes_leave_their_places():
    writes, first = Writes(patient=True), [f"c{number}/logs" for number in range(3 * SMALLEST)]
    await writes.send(*first)
    for task in writes.tasks.values():
        task.cancel()
    await asyncio.wait(writes.tasks.values())

    await writes.send(*(second := [f"c{number}/metrics" for number in range(SMALLEST)]))
    assert writes.started == [*first[:SMALLEST], *second]
    await writes.end(*second)


async def test_a_namespace_that_hangs_keeps_no_place():
    writes, stuck = Writes(patient=False), [f"stuck/addon-{number}" for number in range(2000)]
    await writes.send(*stuck, "well/logs")

    await eventually(lambda: "well/logs" in writes.started)
    await writes.end("well/logs", *stuck)


async def test_the_writes_of_an_emergency_pass_a_backlog():
    writes = Writes(patient=True)
    backlog = [f"c{number}/addon-{addon}" for number in range(10) for addon in range(4)]
    await writes.send(*backlog)
    await writes.end(*backlog[:8])
    begun = len(writes.started)
    earlier = running.set(Run(Priority.EMERGENCY))
    await writes.send(*(rollback := [f"c{number}/bad" for number in range(20)]))
    running.reset(earlier)

    await writes.end(*backlog, *rollback)

    order = writes.started[begun:]
    assert order[:8] == rollback[:8]
    assert order.index(rollback[-1]) < order.index(backlog[-1])


async def test_an_emergency_that_has_begun_is_finished_before_others_begin():
    writes = Writes(patient=True)
    earlier = running.set(Run(Priority.EMERGENCY, since=2.0))
    await writes.send(*(admissions := [f"c{number}/bad" for number in range(1, 20)]))
    running.set(Run(Priority.EMERGENCY, since=1.0))
    await writes.send("c0/its-work")
    running.reset(earlier)

    await writes.end(*admissions, "c0/its-work")

    assert writes.started.index("c0/its-work") == SMALLEST


async def test_a_large_emergency_leaves_room_for_other_writes():
    writes = Writes(patient=True)
    earlier = running.set(Run(Priority.EMERGENCY))
    await writes.send(*(rollback := [f"c{number}/bad" for number in range(40)]))
    running.reset(earlier)
    await writes.send("c0/other")

    await writes.end(*rollback, "c0/other")

    assert writes.started.index("c0/other") == 8
