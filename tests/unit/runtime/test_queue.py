import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocm_async.apis.base.record import Key
from ocm_async.runtime.backoff import RateLimit
from ocm_async.runtime.loop.queue import LONGEST_BACKOFF, WorkQueue
from ocm_async.runtime.rounds import Priority

A, B, C = KEYS = [Key(cluster, "addon") for cluster in "abc"]


@dataclass
class Timer:
    due: float
    callback: object

    def cancel(self):
        self.callback = None


class VirtualClock:
    def __init__(self):
        self.now = 0.0
        self.timers = []

    def time(self):
        return self.now

    def call_later(self, delay, callback):
        self.timers.append(timer := Timer(self.now + delay, callback))
        return timer

    def pending(self):
        return sorted((it for it in self.timers if it.callback), key=lambda it: it.due)

    def advance(self, seconds):
        self.now += seconds
        for timer in self.pending():
            if timer.due <= self.now:
                callback, timer.callback = timer.callback, None
                callback()


@pytest.fixture
def clock():
    return VirtualClock()


async def drain(queue):
    keys = []
    while len(queue):
        async with queue.next() as work:
            keys.append(work.key)
    return keys


steps = st.one_of(
    st.tuples(st.just("add"), st.sampled_from(KEYS), st.sampled_from(Priority)),
    st.tuples(st.just("take")),
    st.tuples(st.just("finish"), st.sampled_from(KEYS), st.booleans()),
    st.tuples(st.just("wait")),
)


class Model:
    """What a queue should hold, checked against a real one at each step."""

    def __init__(self):
        self.clock = VirtualClock()
        self.queue = WorkQueue(self.clock)
        self.waiting, self.running, self.again, self.retrying = {}, {}, {}, {}
        self.owed = {}  # the priority of each key's last run, if that failed

    def expect(self, key, priority):
        priority = min(priority, self.owed.get(key, priority))
        if key in self.running:
            self.again[key] = min(priority, self.again.get(key, priority))
        elif key not in self.waiting or priority < self.waiting[key]:
            self.waiting.pop(key, None)
            self.waiting[key] = priority

    async def add(self, key, priority):
        self.queue.add(key, priority)
        self.expect(key, priority)

    async def take(self):
        if not self.waiting:
            return
        stack = AsyncExitStack()
        work = await stack.enter_async_context(self.queue.next())
        assert work.key not in self.running
        assert work.key == min(self.waiting, key=self.waiting.get)
        assert work.priority == self.waiting.pop(work.key)
        self.retrying.pop(work.key, None)
        self.owed.pop(work.key, None)
        self.running[work.key] = stack, work

    async def finish(self, key, failed):
        if key not in self.running:
            return
        stack, work = self.running.pop(key)
        if failed:
            work.fail()
        await stack.aclose()
        if failed:
            self.retrying[key] = self.clock.timers[-1].due, work.priority
            self.owed[key] = work.priority
        if key in self.again:
            self.expect(key, self.again.pop(key))

    async def wait(self):
        self.clock.advance(2 * LONGEST_BACKOFF)
        for key in sorted(self.retrying, key=self.retrying.get):
            self.expect(key, self.retrying.pop(key)[1])


@settings(max_examples=400)
@given(st.lists(steps, min_size=10, max_size=60))
async def test_it_behaves_as_a_simple_model(script):
    """No key waits twice or runs twice at once, none is lost, and live keys go first, in order."""
    model = Model()
    for action, *arguments in script:
        await getattr(model, action)(*arguments)
        assert len(model.queue) == len(model.waiting)
        assert len(model.queue.running_times()) == len(model.running)
    for key in KEYS:
        await model.finish(key, failed=False)


async def test_a_live_change_overtakes_the_backlog_it_was_part_of(clock):
    queue = WorkQueue(clock)
    for key in KEYS:
        queue.add(key, Priority.BACKLOG)
    queue.add(C)
    assert await drain(queue) == [C, A, B]


async def test_backoff_doubles_with_jitter_up_to_its_cap_and_success_resets_it(clock):
    queue = WorkQueue(clock)

    async def fail_once():
        async with queue.next() as work:
            work.fail()
        delay = clock.pending()[0].due - clock.now
        clock.advance(delay + 1)
        return delay

    queue.add(A)
    delays = [await fail_once() for _ in range(20)]
    for attempt, delay in enumerate(delays):
        base = min(0.005 * 2**attempt, LONGEST_BACKOFF)
        assert base * 0.999 <= delay <= base * 1.201
    assert len(set(delays[-3:])) == 3

    async with queue.next() as work:
        assert work.failures == 20
    queue.add(A)
    assert await fail_once() < 0.007


async def test_a_wait_that_the_server_asked_for_is_kept(clock):
    queue = WorkQueue(clock)
    queue.add(A)
    async with queue.next() as work:
        work.fail(retry_after=7)
    clock.advance(6.99)
    assert len(queue) == 0
    clock.advance(2)
    assert await drain(queue) == [A]


@pytest.mark.parametrize("delays", [(5, 60), (60, 5)])
async def test_the_earlier_of_two_timers_wins(clock, delays):
    queue = WorkQueue(clock)
    for delay in delays:
        queue.add_after(A, delay)
    clock.advance(5)
    assert await drain(queue) == [A]
    assert clock.pending() == []


async def test_conflicts_slow_a_key_down_but_are_no_failures(clock):
    queue = WorkQueue(clock)
    for conflict in (True, True, False, True):
        queue.add(A)
        async with queue.next() as work:
            work.fail(conflict=conflict)
    assert clock.pending()[0].due >= 0.005 * 2**3
    queue.add(A)
    async with queue.next() as work:
        assert (work.failures, work.conflicts) == (1, 3)


async def test_a_rollback_that_conflicts_is_still_an_emergency_when_the_watch_wakes_it(clock):
    queue, priorities = WorkQueue(clock), []
    queue.add(A, Priority.EMERGENCY)
    for conflicts in (True, True, False, False):
        async with queue.next() as work:
            priorities.append(work.priority)
            if conflicts:
                work.fail(conflict=True)
        queue.add(A)

    assert priorities == [*[Priority.EMERGENCY] * 3, Priority.LIVE]


async def test_a_key_that_is_slowed_down_keeps_its_most_pressing_priority(clock):
    queue = WorkQueue(clock, limit=RateLimit(1, 1.0))
    queue.add(A)
    async with queue.next() as work:
        work.wrote = True
    for priority in (Priority.LIVE, Priority.EMERGENCY, Priority.BACKLOG):
        queue.add(A, priority)
    clock.advance(1)

    async with queue.next() as work:
        assert work.priority is Priority.EMERGENCY


async def test_another_keys_wish_does_not_cut_a_backoff_short(clock):
    queue = WorkQueue(clock)
    queue.add(A)
    async with queue.next() as work:
        queue.add_unless_failing(A, 0, Priority.LIVE)
        work.fail(retry_after=7)
    for key in (A, B):
        queue.add_unless_failing(key, 0, Priority.LIVE)
    assert await drain(queue) == [B]


@pytest.mark.parametrize(("wrote", "expected"), [(True, 3 + 4), (False, 100)])
async def test_a_key_that_keeps_writing_is_slowed_and_delays_no_other(clock, wrote, expected):
    queue, runs = WorkQueue(clock, limit=RateLimit(burst=3, per_second=0.5)), 0
    queue.add(A)
    for _ in range(100):
        if len(queue):
            async with queue.next() as work:
                work.wrote, runs = wrote, runs + 1
                queue.add(A)
        clock.advance(0.1)
    assert runs == expected

    queue.add(B)
    assert B in await drain(queue)
    clock.advance(2)
    assert await drain(queue) == [A] * wrote


def test_a_rate_limit_forgets_the_buckets_that_are_full_again():
    limit = RateLimit(burst=3, per_second=1)
    for now in range(100):
        limit.spend(now, now)
    assert len(limit._full_at) <= 2


async def test_a_full_namespace_is_passed_and_then_served_in_order(clock):
    queue = WorkQueue(clock, per_namespace=1)
    first, second, third = crowd = [Key("crowded", name) for name in "abc"]
    for key in (*crowd, other := Key("other", "a")):
        queue.add(key, Priority.BACKLOG)

    async with queue.next() as running, queue.next() as passing:
        assert (running.key, passing.key) == (first, other)
        queue.add(third)

    assert await drain(queue) == [third, second]
    assert [name for name, held in vars(queue).items() if isinstance(held, dict) and held] == []


async def test_addons_take_turns_and_a_newcomer_goes_first(clock):
    queue = WorkQueue(clock)
    for name in ("logs", "metrics"):
        for cluster in "abcd":
            queue.add(Key(cluster, name))
    served = []
    for _ in range(5):
        async with queue.next() as work:
            served.append(str(work.key))
    queue.add(Key("d", "staged"))
    served += map(str, await drain(queue))

    assert served == [
        *("a/logs", "a/metrics", "b/logs", "b/metrics", "c/logs"),
        *("d/staged", "c/metrics", "d/logs", "d/metrics"),
    ]


async def test_promoted_keys_keep_no_place_in_the_line_that_they_left(clock):
    queue = WorkQueue(clock)
    edited, other = ([Key(f"c{it}", name) for it in range(20)] for name in ("edited", "other"))
    for key in (*edited, *other):
        queue.add(key, Priority.URGENT)
    for key in edited:
        queue.add(key, Priority.LIVE)
    queue.add(canary := Key("canary", "edited"), Priority.URGENT)

    assert (await drain(queue))[len(edited) :].index(canary) <= 1


async def test_endless_newcomers_do_not_starve_an_addon(clock):
    queue, served = WorkQueue(clock), []
    for key in KEYS:
        queue.add(key)
    for number in range(40):
        queue.add(Key("", f"csr-{number}"))
        async with queue.next() as work:
            served.append(work.key)

    assert [key for key in served if key.namespace] == KEYS


async def test_an_express_worker_stays_free_for_an_addon_with_no_backlog(clock):
    queue = WorkQueue(clock, express=True)
    for key in KEYS:
        queue.add(key, Priority.BACKLOG)
    waiting = asyncio.create_task((taken := queue.next(express=True)).__aenter__())
    for _ in range(10):  # turns of the event loop
        await asyncio.sleep(0)
    assert not waiting.done()

    queue.add(other := Key("a", "staged"))

    assert (await waiting).key == other
    await taken.__aexit__(None, None, None)


async def test_express_workers_cost_a_full_namespace_none_of_its_share(clock):
    queue, running, rounds = WorkQueue(clock, per_namespace=2, express=True), [], []

    async def work(express):
        while True:
            async with queue.next(express):
                running.append(ended := asyncio.Event())
                await ended.wait()

    for name in "abcdefgh":
        queue.add(Key("crowded", name))
    workers = [asyncio.create_task(work(number < 3)) for number in range(8)]
    while len(queue):
        for _ in range(10):  # turns of the event loop, until every worker waits
            await asyncio.sleep(0)
        rounds.append(len(running))
        while running:
            running.pop().set()
    for worker in workers:
        worker.cancel()
    await asyncio.wait(workers)

    assert rounds == [2, 2, 2, 2]


async def test_nothing_is_kept_for_a_key_that_is_done(clock):
    queue = WorkQueue(clock)
    queue.add(A, Priority.BACKLOG)
    async with queue.next() as work:
        work.fail()
        queue.add(A)
    await drain(queue)
    assert [name for name, held in vars(queue).items() if isinstance(held, dict) and held] == []
