from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocm_async.apis.record import Key
from ocm_async.runtime.queue import LONGEST_BACKOFF, Priority, WorkQueue

A, B, C = KEYS = [Key("", name) for name in "abc"]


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


@settings(max_examples=400)
@given(st.lists(steps, max_size=60))
async def test_it_behaves_as_a_simple_model(script):
    """No key waits twice or runs twice at once, none is lost, and live keys go first, in order."""
    clock = VirtualClock()
    queue = WorkQueue(clock)
    waiting, running, again, retrying = {}, {}, {}, {}

    def expect(key, priority):
        if key in running:
            again[key] = min(priority, again.get(key, priority))
        elif key not in waiting or priority < waiting[key]:
            waiting.pop(key, None)
            waiting[key] = priority

    for step in script:
        match step:
            case "add", key, priority:
                queue.add(key, priority)
                expect(key, priority)
            case ("take",) if waiting:
                stack = AsyncExitStack()
                work = await stack.enter_async_context(queue.next())
                assert work.key not in running
                assert work.key == min(waiting, key=waiting.get)
                assert work.priority == waiting.pop(work.key)
                retrying.pop(work.key, None)
                running[work.key] = stack, work
            case "finish", key, failed if key in running:
                stack, work = running.pop(key)
                if failed:
                    work.fail()
                await stack.aclose()
                if failed:
                    retrying[key] = clock.timers[-1].due, work.priority
                if key in again:
                    expect(key, again.pop(key))
            case ("wait",):
                clock.advance(2 * LONGEST_BACKOFF)
                for key in sorted(retrying, key=retrying.get):
                    expect(key, retrying.pop(key)[1])
        assert len(queue) == len(waiting)
        assert len(queue.running_times()) == len(running)
    for stack, _ in running.values():
        await stack.aclose()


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


async def test_nothing_is_kept_for_a_key_that_is_done(clock):
    queue = WorkQueue(clock)
    queue.add(A, Priority.BACKLOG)
    async with queue.next() as work:
        work.fail()
        queue.add(A)
    await drain(queue)
    assert [name for name, held in vars(queue).items() if isinstance(held, dict) and held] == []
