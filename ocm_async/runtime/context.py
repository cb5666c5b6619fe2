"""All that a reconcile can see and do."""

import time
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any

import anyio

from ocm_async.apis.record import Key, Object, R
from ocm_async.kube.connection import Connection
from ocm_async.kube.resource import Resource
from ocm_async.kube.transport import Limits
from ocm_async.runtime.cluster import Cluster
from ocm_async.runtime.converge import Converger
from ocm_async.runtime.environment import Environment
from ocm_async.runtime.intents import Intent, Outcome
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.source import Source
from ocm_async.runtime.store import Store

_FAN_OUT = 32


class Context:
    """A failed outcome is reported and retried by the runtime; a controller need not raise it."""

    def __init__(
        self, environment: Environment, converger: Converger, key: Key, failures: int = 0
    ) -> None:
        self.key = key
        self.failures = failures  # of this key, in a row, before this reconcile
        self.notes: list[str] = []
        self.due: float | None = None
        self._environment = environment
        self._converger = converger

    @property
    def dry_run(self) -> bool:
        """Whether writes are only planned, because of a dry run or because this key is paused."""
        return self._environment.fence is None or self._converger.paused

    @property
    def outcomes(self) -> list[Outcome[Any]]:
        return self._converger.outcomes

    def cached(self, source: Source[R]) -> Store[R]:
        return self._environment.cluster.cached(source)

    def resource(self, kind: type[Object]) -> Resource:
        """The kind's resource in the API version that this cluster is spoken to in."""
        return self._environment.cluster.resource(kind)

    async def read(self, kind: type[R], key: Key) -> R | None:
        """Ask the server, as before a deletion that a lagging cache must not cause."""
        return await self._environment.cluster.read(kind, key)

    async def read_all(self, source: Source[R]) -> list[R]:
        return await self._environment.cluster.read_all(source)

    async def converge(self, intent: Intent[R], *, on: Cluster | None = None) -> Outcome[R]:
        return await self._converger.converge(on or self._environment.cluster, intent)

    async def converge_in_order(self, intents: Iterable[Intent[Any]]) -> list[Outcome[Any]]:
        """One after another, going on after a failure."""
        return [await self.converge(intent) async for intent in paced(intents)]

    async def converge_concurrently(self, intents: Iterable[Intent[R]]) -> list[Outcome[R]]:
        """For many independent intents. The outcomes come in no particular order."""
        remaining = iter(list(intents))
        outcomes: list[Outcome[R]] = []

        async def drain() -> None:
            for intent in remaining:
                outcomes.append(outcome := await self.converge(intent))
                outcome.independent = True
                await anyio.lowlevel.checkpoint()

        async with anyio.create_task_group() as tasks:
            for _ in range(_FAN_OUT):
                tasks.start_soon(drain)
        return outcomes

    def connect(
        self, connection: Connection, limits: Limits | None = None
    ) -> AbstractAsyncContextManager[Cluster]:
        return self._environment.connect(connection, limits)

    def event(self, reason: str, message: str, *, warning: bool = True) -> None:
        """Record an Event on the primary object."""
        self._converger.event(reason, message, warning)

    def note(self, text: str) -> None:
        """Say why nothing, or nothing more, is done. `plan` shows it."""
        self.notes.append(text)

    def requeue_after(self, seconds: float) -> None:
        """Come back within this time, even if the reconcile fails."""
        due = time.monotonic() + seconds
        self.due = due if self.due is None else min(self.due, due)
