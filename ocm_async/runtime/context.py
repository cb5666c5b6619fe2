"""All that a reconcile can see and do."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

import anyio
import structlog

from ocm_async import clock
from ocm_async.apis.base.record import Key, Object, R
from ocm_async.apis.meta import OwnerReference
from ocm_async.kube.connection import Connection
from ocm_async.kube.transport import Limits
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.cache.store import Listing, Store
from ocm_async.runtime.intents import Intent, Outcome
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.source import Source
from ocm_async.runtime.state import States
from ocm_async.runtime.write.converge import Converger
from ocm_async.runtime.write.term import Term

log = structlog.get_logger()

S = TypeVar("S")
Enqueue = Callable[[Key, float], None]  # a key, and seconds to wait

_WATCH_LAG = 5.0  # seconds
_AT_A_TIME = 32  # the write window may admit fewer


class _Warned(set[str]):
    """A key's state: the warnings of its last reconcile, which the log has had."""


class Context:
    """One reconcile of one key.

    Reads come from the caches, which show our own writes at once and others' a little later. Writes
    go through `converge`. The runtime reports and retries a failed outcome, whether or not the
    controller looks at it.
    """

    def __init__(
        self,
        term: Term,
        converger: Converger,
        states: States,
        enqueue: Enqueue,
        key: Key,
        failures: int,
    ) -> None:
        self.key = key
        self.failures = failures  # of this key, in a row, before this reconcile
        # What the runner collects afterwards.
        self.converger = converger
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.holds: dict[Key, str] = {}
        self.due: float | None = None
        self.consulted: set[Key] = set()
        self._term = term
        self._states = states
        self._enqueue = enqueue
        self._warned = states.find(key, _Warned) or ()
        states.forget(key, _Warned)

    @property
    def dry_run(self) -> bool:
        """Whether writes are only planned, because of a dry run or because this key is paused."""
        return self._term.fence is None or self.converger.paused

    @property
    def outcomes(self) -> list[Outcome[Any]]:
        return self.converger.outcomes

    def runs(self, controller: str) -> bool:
        """Whether that controller was chosen too, so that its caches and rights are there."""
        return controller in self._term.controllers

    def cached(self, source: Source[R]) -> Store[R]:
        return self._term.cluster.cached(source)

    async def read(self, kind: type[R], key: Key) -> R | None:
        """Ask the server, as before a deletion that a lagging cache must not cause."""
        if found := await self._term.cluster.read(kind, key):
            self.converger.live_versions.add(found.version)
        return found

    async def read_whole(self, source: Source[R], key: Key) -> R:
        """A cached object with what its source trimmed. If the cache lags, that is a `Conflict`."""
        return await self._term.cluster.read_whole(source, key)

    async def read_all(self, source: Source[R]) -> Listing[R]:
        found = await self._term.cluster.read_all(source)
        self.converger.live_versions.update(each.version for each in found.readable)
        return found

    def owner_reference(self, owner: Object) -> OwnerReference:
        """It names an API version that this cluster serves, which garbage collection needs."""
        resource = self._term.cluster.resource(type(owner))
        return OwnerReference(
            api_version=resource.api_version, kind=resource.kind, name=owner.name, uid=owner.uid
        )

    async def converge(self, intent: Intent[R], *, on: Cluster | None = None) -> Outcome[R]:
        """A failure comes back in the outcome. `Outcome.unwrap` raises it."""
        return await self.converger.converge(on or self._term.cluster, intent)

    async def converge_in_order(self, intents: Iterable[Intent[Any]]) -> list[Outcome[Any]]:
        """One after another, going on after a failure."""
        return [await self.converge(intent) async for intent in paced(intents)]

    async def converge_together(self, intents: Sequence[Intent[R]]) -> list[Outcome[R]]:
        """Several at a time, for intents on different objects. The outcomes keep their order."""
        remaining, outcomes = enumerate(intents), dict[int, Outcome[R]]()

        async def drain() -> None:
            for position, intent in remaining:
                outcomes[position] = await self.converge(intent)
                await anyio.lowlevel.checkpoint()

        async with anyio.create_task_group() as tasks:
            for _ in intents[:_AT_A_TIME]:
                tasks.start_soon(drain)
        return [outcomes[position] for position in range(len(intents))]

    def connect(
        self, connection: Connection, limits: Limits | None = None
    ) -> AbstractAsyncContextManager[Cluster]:
        return self._term.connect(connection, limits)

    def state(self, kind: type[S]) -> S:
        """This key's instance of `kind`, made on first use.

        It lasts until the primary object goes or the term ends. So keep in it only what may be
        lost: a successor must get by with the objects alone.
        """
        return self._states.get(self.key, kind)

    def forget(self, kind: type) -> None:
        self._states.forget(self.key, kind)

    def state_of(self, key: Key, kind: type[S]) -> S | None:
        """The state of another key of this controller, such as one that decides for many."""
        self.consulted.add(key)
        return self._states.find(key, kind)

    def enqueue(self, key: Key, *, after: float = 0.0) -> None:
        """Have another key of this controller run. One that is failing keeps its backoff."""
        self._enqueue(key, after)

    def requeue_after(self, seconds: float) -> None:
        """Come back within this time, even if the reconcile fails."""
        due = clock.monotonic() + seconds
        self.due = due if self.due is None else min(self.due, due)

    def wait_for_watch(self, what: str) -> None:
        """The server contradicts the cache. If the change is undone, our watch may never tell."""
        self.note(f"{what} has just changed")
        self.requeue_after(_WATCH_LAG)

    def event(self, reason: str, message: str, *, warning: bool = True) -> None:
        """Record an Event on the primary object."""
        self.converger.event(reason, message, warning)

    def warn(self, reason: str, message: str) -> None:
        """Tell of something that a person should mend, although nothing has failed.

        Call it on every reconcile for as long as it is true. It is a Warning Event on the primary
        object and a line in every `plan`, and is logged when it begins.
        """
        self.event(reason, message)
        self.warnings.append(message)
        self.state(_Warned).add(message)
        if message not in self._warned:
            log.warning("needs attention", key=str(self.key), reason=reason, warning=message)

    def hold(self, keys: Iterable[Key], message: str) -> None:
        """Say that these keys' changes wait for a person. `plan` names them, and exits 1."""
        self.holds |= dict.fromkeys(keys, message)

    def note(self, text: str) -> None:
        """Say why nothing, or nothing more, is done. `plan` shows it."""
        self.notes.append(text)
