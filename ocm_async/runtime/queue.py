"""A queue of keys: each waits once, runs in one worker at a time, and backs off when it fails."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol

import anyio

from ocm_async.apis.record import Key
from ocm_async.runtime.backoff import jittered, next_delay

LONGEST_BACKOFF = 300.0


class Priority(IntEnum):
    LIVE = 0  # something has just changed
    BACKLOG = 1  # start-up and resync


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    """The part of an event loop that tests replace with virtual time."""

    def time(self) -> float: ...
    def call_later(self, delay: float, callback: Callable[[], None], /) -> Timer: ...


class _Entry(NamedTuple):
    priority: Priority
    order: int
    key: Key
    since: float


@dataclass(slots=True)
class Work:
    """One run of a key. Unless the worker calls `fail`, it counts as a success."""

    key: Key
    priority: Priority
    failures: int  # in a row, before this run
    waited: float
    started: float
    retry_after: float | None = None

    def fail(self, retry_after: float = 0.0) -> None:
        self.retry_after = retry_after


class WorkQueue:
    def __init__(
        self, clock: Clock | None = None, on_add: Callable[[], None] | None = None
    ) -> None:
        self._clock: Clock = clock or asyncio.get_running_loop()
        self._on_add = on_add
        self._ready: asyncio.Queue[_Entry] = asyncio.PriorityQueue()
        self._order = itertools.count()
        # The one valid entry of each waiting key. A promoted key leaves a stale one in `_ready`.
        self._waiting: dict[Key, _Entry] = {}
        self._running: dict[Key, Work] = {}
        self._again: dict[Key, Priority] = {}  # added while running
        self._timers: dict[Key, tuple[float, Timer]] = {}
        self._backoff: dict[Key, tuple[int, float]] = {}  # failures, and the last delay

    def __len__(self) -> int:
        return len(self._waiting)

    def running_times(self) -> list[float]:
        return [self._clock.time() - work.started for work in self._running.values()]

    def add(self, key: Key, priority: Priority = Priority.LIVE) -> None:
        if key in self._running:
            self._again[key] = min(priority, self._again.get(key, priority))
            return
        waiting = self._waiting.get(key)
        if waiting is None or priority < waiting.priority:
            since = waiting.since if waiting else self._clock.time()
            self._waiting[key] = entry = _Entry(priority, next(self._order), key, since)
            self._ready.put_nowait(entry)
            if waiting is None and self._on_add:
                self._on_add()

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
    async def next(self) -> AsyncIterator[Work]:
        # A key that needs no write never waits for anything, so a long backlog would hog the loop.
        await anyio.lowlevel.checkpoint()
        entry = await self._ready.get()
        while self._waiting.get(entry.key) is not entry:
            entry = await self._ready.get()
        key, now = entry.key, self._clock.time()
        del self._waiting[key]
        self._cancel_timer(key)  # this run decides afresh whether to come back
        failures, delay = self._backoff.pop(key, (0, 0.0))
        work = self._running[key] = Work(key, entry.priority, failures, now - entry.since, now)
        try:
            yield work
        finally:
            del self._running[key]
            if work.retry_after is not None:
                delay = next_delay(delay, at_least=work.retry_after, cap=LONGEST_BACKOFF)
                self._backoff[key] = failures + 1, delay
                self.add_after(key, jittered(delay), work.priority)
            if key in self._again:
                self.add(key, self._again.pop(key))

    def close(self) -> None:
        for key in list(self._timers):
            self._cancel_timer(key)

    def _cancel_timer(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer[1].cancel()
