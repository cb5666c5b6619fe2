"""The tasks that take one controller's keys from its queue and reconcile them."""

import itertools
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from anyio.abc import TaskGroup

from ocm_async import clock
from ocm_async.apis.base.record import Key
from ocm_async.runtime.backoff import RateLimit
from ocm_async.runtime.context import Context, Enqueue
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.intents import Result
from ocm_async.runtime.loop.metrics import ControllerMetrics
from ocm_async.runtime.loop.own_writes import OwnWrites
from ocm_async.runtime.loop.pauses import Pauses
from ocm_async.runtime.loop.queue import Work, WorkQueue
from ocm_async.runtime.loop.retries import Retries
from ocm_async.runtime.rounds import Priority, Run, running
from ocm_async.runtime.settings import RunSettings

Reconcile = Callable[[Key, int, Enqueue], Coroutine[Any, Any, Context]]

# One namespace may use 1/4 of the workers. Without this, one whose writes hang stalls the others
# until the request timeout: see test_a_namespace_whose_writes_hang_delays_no_other.
_NAMESPACE_SHARE = 4
# 1/8 of the workers (express) take no backlog. In simulation, a change behind an add-on whose
# writes each take 5 s is done in 1.1 s at worst, and in 14 s without them.
_EXPRESS_SHARE = 8
# What one reconcile enqueues past this many keys is a backlog, which live changes may pass.
_FAN_OUT = 32
# The rate limit on one key's reconciles that write. It slows a bug that keeps waking its own key.
WRITE_BURST, WRITES_PER_SECOND = 100, 1.0


class Workers:
    """One controller's queue and worker tasks, for as long as this replica leads."""

    def __init__(
        self,
        controller: Controller,
        reconcile: Reconcile,
        metrics: Mapping[str, ControllerMetrics],  # by the name of each step
        settings: RunSettings,
        tasks: TaskGroup,
    ) -> None:
        count = settings.workers
        express = 0 if controller.worker_per_key else count // _EXPRESS_SHARE
        self.queue = queue = WorkQueue(
            on_add=self._count_add,
            per_namespace=max(1, count // _NAMESPACE_SHARE),
            express=express > 0,
            limit=RateLimit(WRITE_BURST, WRITES_PER_SECOND) if settings.fight_threshold else None,
        )
        self.own_writes = OwnWrites(queue.add)
        self.pauses = Pauses(tasks, self._wake)
        self._controller = controller
        self._reconcile = reconcile
        self._metrics = metrics
        self._retries = retries = Retries(queue, metrics)
        self._tasks = tasks
        for each in metrics.values():
            each.observe(queue, count, self.pauses, retries.planned)
        for number in range(count):
            tasks.start_soon(self._work, number < express)

    def close(self) -> None:
        self.queue.close()
        for each in self._metrics.values():
            each.stop_observing()

    def _count_add(self) -> None:
        for each in self._metrics.values():
            each.adds.inc()

    async def _work(self, express: bool = False) -> None:
        while True:
            async with self.queue.next(express) as work:
                if self._controller.worker_per_key:
                    self._tasks.start_soon(self._work)  # takes this one's place
                await self._run(work)
            if self._controller.worker_per_key:
                return

    async def _run(self, work: Work) -> None:
        key, started = work.key, clock.monotonic()
        self.own_writes.started(key)
        enqueued = itertools.count()
        running.set(Run(work.priority, started))

        def enqueue(
            other: Key, delay: float, even_if_failing: bool, priority: Priority | None
        ) -> None:
            if priority is None:
                few = next(enqueued) < _FAN_OUT
                priority = max(work.priority, Priority.LIVE) if few else Priority.BACKLOG
            if even_if_failing:
                self.queue.add(other, priority)
            else:
                self.queue.add_unless_failing(other, delay, priority)

        context = await self._reconcile(key, work.failures, enqueue)
        self.own_writes.finished(key, context.outcomes if self._controller.single_pass else ())
        for name in context.steps:
            self._metrics[name].reconciled(work.waited, clock.monotonic() - started)
        work.wrote = any(outcome.result is Result.APPLIED for outcome in context.outcomes)
        paused = any(outcome.result is Result.PAUSED for outcome in context.outcomes)
        self.pauses.record(key, context.converger.paused_by if paused else ())
        self._retries.settle(work, context)
        # An edit or a traceback can refer to the context. Such a cycle would wait for a collection.
        context.outcomes.clear()
        context.steps.clear()

    def _wake(self, key: Key, delay: float) -> None:
        if delay:
            self.queue.add_after(key, delay)
        else:
            self.queue.add(key)
