"""An event loop on virtual time, in which a simulated process can be frozen."""

import asyncio
import heapq
import itertools
from contextlib import contextmanager
from contextvars import ContextVar
from unittest import mock

import anyio.to_thread
from anyio._backends._asyncio import CancelScope

# Time passes even while tasks only yield to each other, as it does for a busy process.
_TICK = 1e-5

process = ContextVar("process", default=None)


class Process:
    """The tasks and timers that were started while `process` was set to it."""

    def __init__(self):
        self.frozen = False
        self.parked = []


class VirtualLoop(asyncio.BaseEventLoop):
    """It has no sockets and no threads, and never waits: it jumps to the next timer."""

    def __init__(self):
        super().__init__()
        self._now = 0.0
        self._numbers = itertools.count()
        self.set_task_factory(lambda loop, coroutine, **options: _Task(coroutine, loop, options))

    def time(self):
        return self._now

    def thaw(self, frozen):
        frozen.frozen = False
        self._ready.extend(frozen.parked)
        frozen.parked.clear()

    def _write_to_self(self):
        pass

    def _run_once(self):
        ready, timers = self._ready, self._scheduled
        self._now += _TICK
        while timers and (not ready or timers[0].when() <= self._now):
            timer = heapq.heappop(timers)
            timer._scheduled = False
            if not timer.cancelled():
                self._now = max(self._now, timer.when())
                ready.append(timer)
        assert ready or self._stopping, "every task waits, and no timer is left"
        for _ in range(len(ready)):
            handle = ready.popleft()
            owner = handle._context.get(process)
            if owner is not None and owner.frozen:
                owner.parked.append(handle)
            elif not handle.cancelled():
                handle._run()


class _Task(asyncio.Task):
    """anyio cancels tasks in the order of a set, which must not depend on their addresses."""

    def __init__(self, coroutine, loop, options):
        self._number = next(loop._numbers)
        super().__init__(coroutine, loop=loop, **options)

    def __hash__(self):
        return self._number


@contextmanager
def virtual_loop():
    """Within the block, work that would go to a thread is done at once."""

    async def at_once(function, *arguments, **options):
        return function(*arguments)

    loop, numbers, counter, initialise = VirtualLoop(), {}, itertools.count(), CancelScope.__init__

    def numbered(scope, *arguments, **options):
        """For the same reason as a task."""
        numbers[id(scope)] = next(counter)
        initialise(scope, *arguments, **options)

    with (
        mock.patch.object(anyio.to_thread, "run_sync", at_once),
        mock.patch.object(CancelScope, "__init__", numbered),
        mock.patch.object(CancelScope, "__hash__", lambda scope: numbers.get(id(scope), 0)),
    ):
        try:
            yield loop
        finally:
            loop.close()
