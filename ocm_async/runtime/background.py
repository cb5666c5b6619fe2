"""A controller's long-running task, which can reach other clusters and start watches."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any, TypeVar

import anyio

from ocm_async.apis.base.record import Key, R
from ocm_async.kube.connection import Connection
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.cache.informer import Informer
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.state import States
from ocm_async.runtime.watches import Watch
from ocm_async.runtime.write.term import Term

S = TypeVar("S")


class Background:
    """What the function in `Controller.background` is given.

    Its task starts when this replica becomes the leader, and is cancelled when that ends.
    """

    def __init__(self, term: Term, states: States, enqueue: Callable[[Key], None]) -> None:
        self.cluster = term.cluster
        self.enqueue = enqueue
        self.problem: str | None = None  # shown by /readyz?verbose; it never fails readiness
        self.settled = anyio.Event()
        self._term = term
        self._states = states
        self._following: list[tuple[Watch[Any], Informer[Any]]] = []

    def started(self) -> None:
        """Report that the first attempt to sync has ended, even in failure. `plan` waits for it."""
        self.settled.set()

    def state(self, key: Key, kind: type[S]) -> S:
        """Return the same instance that `Context.state` gives that key."""
        return self._states.get(key, kind)

    def connect(self, connection: Connection) -> AbstractAsyncContextManager[Cluster]:
        return self._term.connect(connection)

    @asynccontextmanager
    async def following(self, cluster: Cluster, watch: Watch[R]) -> AsyncIterator[Informer[R]]:
        """Route a source of any cluster into the controller's queue, from its first list on."""

        def on_change(old: Any, new: Any) -> None:
            for key in watch.route(old, new, self.cluster):
                self.enqueue(key)

        async def replay() -> None:
            await informer.synced.wait()
            async for entry in paced(list(informer.store.entries())):
                on_change(None, entry)

        with cluster.watching(watch.source) as informer, informer.listening(on_change):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(replay)
                with self._registered(watch, informer):
                    yield informer
                tasks.cancel_scope.cancel()

    def followed(self) -> list[tuple[Watch[Any], Informer[Any]]]:
        return list(self._following)

    @contextmanager
    def _registered(self, watch: Watch[R], informer: Informer[R]) -> Iterator[None]:
        self._following.append((watch, informer))
        try:
            yield
        finally:
            self._following.remove((watch, informer))
