"""What follows a reconcile: retry or not, and the one place where its failures are reported."""

import asyncio
import math
import time
from typing import Any

import structlog

from ocm_async.apis.record import Key
from ocm_async.kube.errors import Conflict, Failure, NamespaceTerminating
from ocm_async.runtime.context import Context
from ocm_async.runtime.fights import WriteFight
from ocm_async.runtime.intents import Paused, Result, Terminal
from ocm_async.runtime.metrics import Metrics
from ocm_async.runtime.queue import Work, WorkQueue

log = structlog.get_logger()

_ERRORS_SHOWN = 3
_CONFLICTS_WORTH_TELLING = 10  # in a row; a few are the normal price of reading from a cache


class Verdicts:
    """Owns one controller's queue for one term, and the metrics about it."""

    def __init__(self, controller: str, metrics: Metrics, workers: int) -> None:
        self._controller = controller
        self._metrics = metrics
        self._paused: set[Key] = set()
        self._planned: set[Key] = set()
        self._unpaused: set[str] = set()  # namespaces, until their keys are queued
        self._unpaused_at = -math.inf
        self._terminal: dict[Key, str] = {}  # what was last reported
        by = (controller, controller)
        self.queue = queue = WorkQueue(on_add=metrics.adds.labels(*by).inc)
        self._results = {
            result: metrics.reconciles.labels(controller, result)
            for result in ("success", "error", "requeue", "requeue_after")
        }
        self._errors = metrics.errors.labels(controller)
        self._terminal_errors = metrics.terminal_errors.labels(controller)
        self._panics = metrics.panics.labels(controller)
        self._retries = metrics.retries.labels(*by)
        self._queue_time = metrics.queue_time.labels(*by)
        self._work_times = (
            metrics.work_time.labels(*by),
            metrics.reconcile_time.labels(controller),
        )
        metrics.workers.labels(controller).set(workers)
        self._gauges = {
            metrics.depth.labels(*by): queue.__len__,
            metrics.active_workers.labels(controller): lambda: len(queue.running_times()),
            metrics.unfinished.labels(*by): lambda: sum(queue.running_times()),
            metrics.longest_running.labels(*by): lambda: max(queue.running_times(), default=0),
            metrics.held_keys.labels(controller, "paused"): self._paused.__len__,
            metrics.held_keys.labels(controller, "dry-run"): self._planned.__len__,
        }
        for gauge, read in self._gauges.items():
            gauge.set_function(read)

    def close(self) -> None:
        self.queue.close()
        for gauge in self._gauges:
            gauge.set_function(lambda: 0)

    def catch_up_after_pause(self, old: Any, new: Any) -> None:
        if getattr(old, "paused", False) and not getattr(new, "paused", False):
            if not self._unpaused:  # one scan serves a whole batch of events
                asyncio.get_running_loop().call_soon(self._queue_unpaused)
            self._unpaused.add(old.namespace or old.name)  # a cluster stands for its namespace
            self._unpaused_at = time.monotonic()

    def _queue_unpaused(self) -> None:
        for key in self._paused:
            if not key.namespace or key.namespace in self._unpaused:
                self.queue.add(key)
        self._unpaused.clear()

    def settle(self, work: Work, context: Context, errors: list[Exception], seconds: float) -> None:
        self._queue_time.observe(work.waited)
        for histogram in self._work_times:
            histogram.observe(seconds)
        results = {outcome.result for outcome in context.outcomes}
        for held, result in ((self._paused, Result.PAUSED), (self._planned, Result.PLANNED)):
            (held.add if result in results else held.discard)(work.key)
        if Result.PAUSED in results and self._unpaused_at > time.monotonic() - seconds:
            self.queue.add(work.key)  # the pause may have ended while it ran
        if context.due is not None:
            self.queue.add_after(work.key, max(0.0, context.due - time.monotonic()))
        # A terminating namespace takes its objects with it, and an unpause wakes the key.
        errors = [each for each in errors if not isinstance(each, NamespaceTerminating | Paused)]
        reported = self._terminal.pop(work.key, None)
        if not errors:
            self._results["success" if context.due is None else "requeue_after"].inc()
        elif all(isinstance(error, Terminal) for error in errors):
            self._terminal[work.key] = summary = summarise(errors)
            self._terminal_errors.inc()
            self._report(context, errors, quietly=summary == reported)
        else:
            work.fail(max(getattr(error, "retry_after", 0.0) for error in errors))
            self._retries.inc()
            stale = all(isinstance(error, Conflict) for error in errors)
            if stale and work.failures < _CONFLICTS_WORTH_TELLING:
                self._results["requeue"].inc()
            else:
                self._report(context, errors, quietly=False)

    def _report(self, context: Context, errors: list[Exception], quietly: bool) -> None:
        self._results["error"].inc()
        self._errors.inc()
        if quietly:
            return
        bug = next((error for error in errors if not isinstance(error, Failure)), None)
        if bug:
            self._panics.inc()
        summary = summarise(errors)
        log.error(
            "reconcile failed",
            controller=self._controller,
            key=str(context.key),
            error=summary,
            **({"exc_info": bug} if bug else {}),
        )
        fight = any(isinstance(error, WriteFight) for error in errors)
        context.event("WriteFight" if fight else "ReconcileFailed", summary)


def summarise(errors: list[Exception]) -> str:
    """Only a `Failure` promises that its text is fit to be shown."""
    texts = sorted(
        {
            str(each) if isinstance(each, Failure) else f"internal error ({type(each).__name__})"
            for each in errors
        }
    )
    more = len(texts) - _ERRORS_SHOWN
    return "; ".join(texts[:_ERRORS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
