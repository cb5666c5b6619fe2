"""A controller's work queue: client-go's, with priorities and fairness."""

import asyncio
import heapq
import itertools
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import anyio
import structlog

from ocm_async.apis.base.record import Key
from ocm_async.runtime.backoff import RateLimit, jittered, next_delay
from ocm_async.runtime.rounds import Priority, RoundRobin, note_priority

log = structlog.get_logger()

LONGEST_BACKOFF = 300.0


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    """The part of an event loop that tests replace with virtual time."""

    def time(self) -> float: ...
    def call_later(self, delay: float, callback: Callable[[], None], /) -> Timer: ...


class _Entry(NamedTuple):
    priority: Priority
    round: int
    order: int
    key: Key
    since: float


@dataclass(slots=True)
class Work:
    """One run of a key. Unless the worker calls `fail`, it counts as a success."""

    key: Key
    priority: Priority
    failures: int  # since its last success
    conflicts: int  # likewise; they slow a key down, but are no failures
    waited: float
    started: float
    retry_after: float | None = None
    conflict: bool = False
    wrote: bool = False  # set by the worker

    def fail(self, retry_after: float = 0.0, conflict: bool = False) -> None:
        self.retry_after, self.conflict = retry_after, conflict


class WorkQueue:
    """Hands out keys by priority, then round-robin by name, then in order of arrival.

    A key waits once, and runs in one worker at a time. If it is added while it runs, it runs once
    more. One that fails comes back with backoff, or sooner if it is added. One whose runs write
    more often than `limit` allows is delayed. Whatever adds it, neither costs a key its priority.

    At most `per_namespace` keys of one namespace run at once, and other namespaces pass those that
    wait. With `express`, some workers are reserved for a name that has nothing else waiting, unless
    its key is only to be checked. So a backlog cannot occupy them all.
    """

    def __init__(
        self,
        clock: Clock | None = None,
        on_add: Callable[[], None] | None = None,
        per_namespace: float = math.inf,
        express: bool = False,
        limit: RateLimit | None = None,
    ) -> None:
        self._clock: Clock = clock or asyncio.get_running_loop()
        self._on_add = on_add
        self._ready: asyncio.Queue[_Entry] = asyncio.PriorityQueue()
        self._express: asyncio.Queue[_Entry] | None = asyncio.Queue() if express else None
        self._order = itertools.count()
        self._rounds = [RoundRobin() for _ in Priority]
        # The one valid entry of each waiting key. A promoted key leaves a stale one in `_ready`.
        self._waiting: dict[Key, _Entry] = {}
        self._running: dict[Key, Work] = {}
        self._again: dict[Key, Priority] = {}  # added while running
        self._timers: dict[Key, tuple[float, Timer]] = {}
        self._again_unless_failing: dict[Key, Priority] = {}
        self._backoff: dict[Key, tuple[int, int, float]] = {}  # failures, conflicts, the last delay
        self._put_off: dict[Key, Priority] = {}  # by backoff or the limit
        self._limit = limit
        self._per_namespace = per_namespace
        self._busy: dict[str, int] = {}  # running keys, by namespace
        self._blocked: dict[str, list[_Entry]] = {}  # heaps of those whose namespace was full

    def __len__(self) -> int:
        return len(self._waiting)

    def running_times(self) -> list[float]:
        return [self._clock.time() - work.started for work in self._running.values()]

    def add(self, key: Key, priority: Priority = Priority.LIVE) -> None:
        if key in self._running:
            note_priority(self._again, key, priority)
            return
        if self._limit and (delay := self._limit.delay(key, self._clock.time())):
            self._put_off_for(key, delay, priority)
            return
        priority = min(priority, self._put_off.pop(key, priority))
        waiting = self._waiting.get(key)
        if waiting is None or priority < waiting.priority:
            if waiting:  # or later keys of its name would wait out the rounds of promoted ones
                self._rounds[waiting.priority].withdraw(key.name, waiting.round)
            since = waiting.since if waiting else self._clock.time()
            lone = priority < Priority.BACKLOG and not any(key.name in it for it in self._rounds)
            round_number = self._rounds[priority].join(key.name)
            self._waiting[key] = entry = _Entry(
                priority, round_number, next(self._order), key, since
            )
            self._ready.put_nowait(entry)
            if lone and self._express:
                self._express.put_nowait(entry)
            if waiting is None and self._on_add:
                self._on_add()

    def add_unless_failing(self, key: Key, delay: float, priority: Priority) -> None:
        """Enqueue the key unless it is in backoff."""
        if key in self._backoff:
            return
        if delay:
            self.add_after(key, delay, priority)
        elif key in self._running:
            note_priority(self._again_unless_failing, key, priority)
        else:
            self.add(key, priority)

    def add_after(self, key: Key, delay: float, priority: Priority = Priority.LIVE) -> None:
        """Of two timers for one key, the earlier wins."""
        due = self._clock.time() + delay
        if key in self._timers and self._timers[key][0] <= due:
            return

        def fire() -> None:
            del self._timers[key]
            self.add(key, priority)

        self._cancel_timer(key)
        self._timers[key] = due, self._clock.call_later(delay, fire)

    @asynccontextmanager
    async def next(self, express: bool = False) -> AsyncIterator[Work]:
        ready = self._express if express and self._express else self._ready
        # A key that needs no write never waits for anything, so a long backlog would hog the loop.
        await anyio.lowlevel.checkpoint()
        entry = await ready.get()
        while not self._admit(entry):
            entry = await ready.get()
        key, now = entry.key, self._clock.time()
        del self._waiting[key]
        self._cancel_timer(key)  # this run decides afresh whether to come back
        self._put_off.pop(key, None)
        failures, conflicts, delay = self._backoff.pop(key, (0, 0, 0.0))
        work = Work(key, entry.priority, failures, conflicts, now - entry.since, now)
        self._running[key] = work
        try:
            yield work
        finally:
            del self._running[key]
            self._release(key.namespace)
            if self._limit and work.wrote:
                self._limit.spend(key, self._clock.time())
                if self._limit.delay(key, self._clock.time()):
                    log.warning("writing too often; slowing down", key=str(key))
            if work.retry_after is not None:
                delay = next_delay(delay, at_least=work.retry_after, cap=LONGEST_BACKOFF)
                failures, conflicts = failures + (not work.conflict), conflicts + work.conflict
                self._backoff[key] = failures, conflicts, delay
                self._put_off_for(key, jittered(delay), work.priority)
            if key in self._again:
                self.add(key, self._again.pop(key))
            if key in self._again_unless_failing:
                self.add_unless_failing(key, 0, self._again_unless_failing.pop(key))

    def close(self) -> None:
        for key in list(self._timers):
            self._cancel_timer(key)

    def _put_off_for(self, key: Key, delay: float, priority: Priority) -> None:
        note_priority(self._put_off, key, priority)
        self.add_after(key, delay, priority)

    def _admit(self, entry: _Entry) -> bool:
        self._rounds[entry.priority].leave(entry.key.name, entry.round)
        if self._waiting.get(entry.key) is not entry:
            return False
        namespace = entry.key.namespace
        busy = self._busy.get(namespace, 0)
        if namespace and busy >= self._per_namespace:
            heapq.heappush(self._blocked.setdefault(namespace, []), entry)
            return False
        self._busy[namespace] = busy + 1
        return True

    def _release(self, namespace: str) -> None:
        self._busy[namespace] -= 1
        if not self._busy[namespace]:
            del self._busy[namespace]
        if (blocked := self._blocked.get(namespace)) is None:
            return
        while blocked:
            entry = heapq.heappop(blocked)
            while blocked and blocked[0] is entry:
                heapq.heappop(blocked)  # an express worker found it blocked too
            if self._waiting.get(entry.key) is entry:
                self._ready.put_nowait(entry)
                break
        if not blocked:
            del self._blocked[namespace]

    def _cancel_timer(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer[1].cancel()
