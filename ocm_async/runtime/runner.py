"""Run one controller: keep its caches warm always, and work its queue while we lead."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import anyio
import structlog
from anyio.abc import TaskGroup

from ocm_async.apis.record import Key, Object
from ocm_async.kube.errors import ApiError, Failure
from ocm_async.runtime.background import Background
from ocm_async.runtime.backoff import jittered
from ocm_async.runtime.cluster import Cluster
from ocm_async.runtime.context import Context
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.converge import Converger
from ocm_async.runtime.echoes import Echoes
from ocm_async.runtime.environment import Environment
from ocm_async.runtime.informer import Informer
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.queue import Priority, WorkQueue
from ocm_async.runtime.settings import RunSettings
from ocm_async.runtime.source import Source
from ocm_async.runtime.verdicts import Verdicts
from ocm_async.runtime.watches import Watch

log = structlog.get_logger()


class Runner:
    def __init__(self, controller: Controller, cluster: Cluster) -> None:
        self.controller = controller
        self.synced = anyio.Event()
        self.missing_apis: list[str] = []
        self.background: Background | None = None
        self.queue: WorkQueue | None = None  # set while we lead
        self._cluster = cluster
        self._informers: dict[Source[Any], Informer[Any]] = {}
        self._discovery_problem = "looking for its APIs"

    def waiting_for(self) -> str | None:
        if self.synced.is_set():
            return None
        if self.missing_apis:
            return f"the cluster does not serve {', '.join(self.missing_apis)}"
        lists = [
            f"the first list of {source}" + (f" ({each.problem})" if each.problem else "")
            for source, each in self._informers.items()
            if not each.synced.is_set()
        ]
        return f"waiting for {'; '.join(lists)}" if lists else self._discovery_problem

    def problems(self) -> list[str]:
        """What ails a controller that is running."""
        stale = [f"{source}: {it.problem}" for source, it in self._informers.items() if it.problem]
        remote = self.background and self.background.problem
        return [*stale, remote] if remote else stale

    async def find_apis(self) -> bool:
        kinds = dict.fromkeys(source.kind for source in self.controller.sources)
        self.missing_apis = [
            str(kind.resource) for kind in kinds if not await self._cluster.serves(kind)
        ]
        return not self.missing_apis

    async def keep_caches(self, discovery_period: float) -> None:
        await self._wait_for_apis(discovery_period)
        with ExitStack() as stack:
            for source in self.controller.sources:
                self._informers[source] = stack.enter_context(self._cluster.watching(source))
            for informer in self._informers.values():
                await informer.synced.wait()
            log.info("caches synced", controller=self.controller.name)
            self.synced.set()
            while True:
                await anyio.sleep(discovery_period)
                for source, informer in self._informers.items():
                    if isinstance(informer.problem, ApiError) and informer.problem.status == 404:
                        await self._cluster.confirm_version(source.kind)

    async def work(self, environment: Environment, settings: RunSettings) -> None:
        """Runs for one term of leadership. The queue starts afresh; the caches do not."""
        await self.synced.wait()
        verdicts = Verdicts(self.controller.name, environment.metrics, settings.workers)
        queue = self.queue = verdicts.queue
        echoes = Echoes(queue.add)
        period = min(settings.resync_period, self.controller.resync_period or float("inf"))
        with ExitStack() as stack:
            stack.callback(verdicts.close)
            stack.callback(setattr, self, "queue", None)
            for watch, informer in self._watches():
                stack.enter_context(informer.listening(partial(self._route, watch, echoes)))
            for informer in self._informers.values():
                stack.enter_context(informer.listening(verdicts.catch_up_after_pause))
            async with anyio.create_task_group() as tasks:
                self.start_background(tasks, environment, queue.add)
                for _ in range(settings.workers):
                    tasks.start_soon(self._work_keys, environment, verdicts, echoes, tasks)
                while True:
                    async for key in self.all_keys():
                        queue.add(key, Priority.BACKLOG)
                    await anyio.sleep(jittered(period))

    def start_background(
        self, tasks: TaskGroup, environment: Environment, enqueue: Callable[[Key], None]
    ) -> Background | None:
        if (run := self.controller.background) is None:
            return None
        background = self.background = Background(environment, enqueue)

        async def run_and_forget() -> None:
            try:
                await run(background)
            finally:
                self.background = None
            background.started()

        tasks.start_soon(run_and_forget)
        return background

    async def all_keys(self) -> AsyncIterator[Key]:
        """Each key once, as soon as it is found: on a large hub the whole walk takes seconds."""
        seen: set[Key] = set()
        followed = self.background.followed() if self.background else []
        for watch, informer in self._watches() + followed:
            if watch.changes_only:
                continue
            entries = list(informer.store.entries())
            if urgent := watch.urgent:
                first = [it async for it in paced(entries) if isinstance(it, Object) and urgent(it)]
                entries = first + entries
            async for entry in paced(entries):
                keys = watch.route(None, entry, self._cluster)
                if unseen := [key for key in keys if key not in seen]:
                    seen.update(unseen)
                    async for key in paced(unseen):  # one object can stand for thousands
                        yield key

    def context(self, environment: Environment, key: Key, failures: int = 0) -> Context:
        controller = self.controller
        primaries = self._informers[controller.primary.source].store
        clusters = self._informers[controller.clusters].store if controller.clusters else None
        converger = Converger(environment, controller.name, key, primaries, clusters)
        return Context(environment, converger, key, failures)

    async def reconcile(self, context: Context) -> list[Exception]:
        """Run the controller once, and return all that went wrong."""
        raised: list[Exception] = []
        try:
            await self.controller.reconcile(context)
        except Exception as error:
            raised.append(error)
        failed = [outcome.error for outcome in context.outcomes if outcome.error]
        return list(dict.fromkeys([*failed, *raised]))

    async def _work_keys(
        self, environment: Environment, verdicts: Verdicts, echoes: Echoes, tasks: TaskGroup
    ) -> None:
        relieved = False
        while not relieved:
            async with verdicts.queue.next() as work:
                if relieved := self.controller.worker_per_key:
                    tasks.start_soon(self._work_keys, environment, verdicts, echoes, tasks)
                started = time.monotonic()
                context = self.context(environment, work.key, work.failures)
                echoes.started(work.key)
                errors = await self.reconcile(context)
                echoes.finished(work.key, context.outcomes if self.controller.single_pass else ())
                verdicts.settle(work, context, errors, time.monotonic() - started)

    async def _wait_for_apis(self, period: float) -> None:
        reported = None
        while True:
            try:
                if await self.find_apis():
                    return
            except Failure as error:
                self._discovery_problem = f"cannot look for its APIs: {error}"
            if reported != (reason := self.waiting_for()):
                log.info("controller is waiting", controller=self.controller.name, reason=reason)
                reported = reason
            await anyio.sleep(jittered(period))

    def _watches(self) -> list[tuple[Watch[Any], Informer[Any]]]:
        watches = (self.controller.primary, *self.controller.watches)
        return [(watch, self._informers[watch.source]) for watch in watches]

    def _route(self, watch: Watch[Any], echoes: Echoes, old: Any, new: Any) -> None:
        for key in watch.route(old, new, self._cluster):
            echoes.changed(key, new)
