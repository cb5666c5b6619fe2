"""One connection to the admin cluster, and the watches on it for one kind of wrapper."""

import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus

from ocm_async.apis.base.record import Key
from ocm_async.apis.multicluster import Wrapper
from ocm_async.controllers.multicluster.identity import Route
from ocm_async.controllers.multicluster.marks import DECIDING
from ocm_async.controllers.multicluster.payloads import local_wrappers, originals_for
from ocm_async.controllers.multicluster.scope import NAMESPACES, Scope
from ocm_async.runtime import (
    Background,
    Cluster,
    Failure,
    Forbidden,
    Informer,
    Source,
    Watch,
    jittered,
    next_delay,
)

ASK_AGAIN_AFTER = 30.0  # seconds until we see whether our rights have been widened
_LONGEST_RETRY = 10.0
_EVERYWHERE = ""


@dataclass
class _Followed:
    informer: Informer[Wrapper]
    scope: anyio.CancelScope
    behind: bool = True  # some keys were passed over, and are owed a reconcile

    @property
    def in_step(self) -> bool:
        return self.informer.synced.is_set() and self.informer.problem is None


class Session:
    """Watches all namespaces at once if the credentials allow it, and else each one by itself."""

    def __init__(
        self,
        kind: type[Wrapper],
        scope: Scope,
        name: str,
        admin: Cluster,
        background: Background,
        tasks: TaskGroup,
        wake: Callable[[], None],
    ) -> None:
        self.name = name
        self.admin = admin
        self.deleted: set[Key] = set()  # originals of our copies that a watch in step saw go
        self._restored_at = -math.inf
        self._kind = kind
        self._scope = scope
        self._background = background
        self._tasks = tasks
        self._wake = wake
        self._followed: dict[str, _Followed] = {}
        self._users: set[anyio.CancelScope] = set()
        self._everywhere = False
        self._ask_at = 0.0
        self._ask_delay = 0.0
        self._no_answer: Failure | None = None

    def originals(self, namespace: str) -> Informer[Wrapper] | None:
        """The watch that covers a namespace. While there is none in step, its keys must wait."""
        followed = self._followed.get(_EVERYWHERE) or self._followed.get(namespace)
        if followed and not followed.in_step:
            followed.behind = True
        return followed.informer if followed and followed.in_step else None

    def keys_in(self, namespace: str) -> list[Key]:
        """Those of copies as well as originals, since a copy may have outlived its original."""
        stores = [self._background.cluster.cached(local_wrappers(self._kind))]
        if originals := self.originals(namespace):
            stores.append(originals.store)
        found = (it.in_namespace(namespace) if namespace else it.all() for it in stores)
        return [each.key for listing in found for each in listing.readable]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The block is cancelled if the session ends. The next session queues every key."""
        with anyio.CancelScope() as scope:
            self._users.add(scope)
            try:
                yield
            finally:
                self._users.discard(scope)

    def restored_within(self, seconds: float) -> bool:
        """Whether the original of a copy has lately turned up without this cluster's report."""
        return time.monotonic() < self._restored_at + seconds

    def problems(self) -> list[str]:
        found = [self._no_answer, *(each.informer.problem for each in self._followed.values())]
        return sorted({str(problem) for problem in found if problem})

    def is_listing(self) -> bool:
        informers = [each.informer for each in self._followed.values()]
        return any(not each.synced.is_set() and not each.problem for each in informers)

    async def adjust(self) -> None:
        """Start and stop watches to suit our rights and the local namespaces."""
        await self._learn_rights()
        wanted = frozenset([_EVERYWHERE])
        if not self._everywhere:
            wanted = self._scope.among(self._background.cluster.cached(NAMESPACES).all().readable)
        for namespace in self._followed.keys() - wanted:
            self._followed.pop(namespace).scope.cancel()
        for namespace in () if self._no_answer else wanted - self._followed.keys():
            self._followed[namespace] = await self._tasks.start(self._follow, namespace)
        for namespace, followed in self._followed.items():
            if not followed.in_step:
                followed.behind = True
            elif followed.behind:
                followed.behind = False
                for key in [DECIDING, *self.keys_in(namespace)]:
                    self._background.enqueue(key)

    def close(self) -> None:
        for user in self._users:
            user.cancel()
        self._tasks.cancel_scope.cancel()

    async def _learn_rights(self) -> None:
        if followed := self._followed.get(_EVERYWHERE):
            if isinstance(followed.informer.problem, Forbidden):
                self._everywhere, self._ask_at = False, time.monotonic() + ASK_AGAIN_AFTER
        elif not self._scope.names and time.monotonic() >= self._ask_at:
            try:
                # Any name will do: it only keeps the reply short.
                await self.admin.read_all(Source(self._kind, name="ocm-async"))
                self._everywhere, self._no_answer, self._ask_delay = True, None, 0.0
            except Forbidden:
                self._no_answer, self._ask_delay = None, ASK_AGAIN_AFTER
            except Failure as error:
                self._no_answer = error
                self._ask_delay = next_delay(
                    self._ask_delay, at_least=error.retry_after, cap=_LONGEST_RETRY
                )
            self._ask_at = time.monotonic() + jittered(self._ask_delay)

    async def _follow(self, namespace: str, *, task_status: TaskStatus[_Followed]) -> None:
        watch = watch_originals(self.name, self._kind, namespace)
        with anyio.CancelScope() as scope:
            async with self._background.following(self.admin, watch) as informer:
                followed = _Followed(informer, scope)
                task_status.started(followed)
                await informer.synced.wait()
                for original in informer.store.all().readable:
                    self._observe(followed, None, original)
                with informer.listening(partial(self._observe, followed)):
                    self._wake()
                    await anyio.sleep_forever()

    def _observe(self, followed: _Followed, old: Any, new: Any) -> None:
        """Keep what tells a deletion from a restore, since a reconcile sees only the result."""
        key = (old or new).key
        copy = self._background.cluster.cached(local_wrappers(self._kind)).entry(key)
        if not isinstance(copy, Wrapper):
            return
        if new is None and followed.in_step and not followed.behind:
            self.deleted.add(key)
        elif isinstance(new, Wrapper) and (old is None or old.uid != new.uid):
            reported = copy.report_of(self.name) and new.is_placed_on(self.name)
            if reported and not new.report_of(self.name):
                self._restored_at = time.monotonic()


def watch_originals(cluster: str, kind: type[Wrapper], namespace: str) -> Watch[Wrapper]:
    def concerns_us(old: Wrapper | None, new: Wrapper | None) -> bool:
        """The reports of a thousand other clusters do not."""
        return _as_seen_by(cluster, old) != _as_seen_by(cluster, new)

    return Watch(originals_for(cluster, kind, namespace), when=concerns_us)


def _as_seen_by(cluster: str, it: Wrapper | None) -> object:
    if it is None:
        return None
    if not it.is_placed_on(cluster):
        return it.paused or None  # a copy outlives its placement until the pause ends
    return (
        it.uid,
        it.deleting,
        it.paused,
        it.labels,
        it.placement,
        it.template,
        it.reportable_generation,
        it.report_of(cluster),
    )


@asynccontextmanager
async def open_session(
    kind: type[Wrapper],
    scope: Scope,
    route: Route,
    background: Background,
    wake: Callable[[], None],
) -> AsyncIterator[Session]:
    async with background.connect(route.connection) as admin, anyio.create_task_group() as tasks:
        session = Session(kind, scope, route.name, admin, background, tasks, wake)
        try:
            yield session
        finally:
            session.close()
