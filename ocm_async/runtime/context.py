"""The object that a reconcile function is given, for its reads, writes and requeues."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    contextmanager,
    nullcontext,
)
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio
import structlog

from ocm_async import clock
from ocm_async.apis.base.record import Key, Object, R
from ocm_async.apis.meta import OwnerReference
from ocm_async.kube.connection import Connection
from ocm_async.kube.transport import Limits, impersonating
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.cache.store import Listing, Store
from ocm_async.runtime.intents import Intent, Outcome
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.rounds import Priority, running
from ocm_async.runtime.source import Source
from ocm_async.runtime.state import States
from ocm_async.runtime.write.converge import Converger
from ocm_async.runtime.write.term import Term

log = structlog.get_logger()

S = TypeVar("S")
# A key, seconds to wait, whether to end a backoff, and a priority if it has its own.
Enqueue = Callable[[Key, float, bool, Priority | None], None]

_WATCH_LAG = 5.0  # seconds
_AT_A_TIME = 32  # the write window may admit fewer


class _Warned(set[str]):
    """A key's state: the warnings of its last reconcile, which have already been logged."""


class _Debounced(dict[str, float]):
    """A key's state: when each write that its last reconcile put off is due."""


@dataclass(slots=True)
class StepReport:
    """The notes, warnings and errors of one step of a reconcile. Most have only one step."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    raised: list[Exception] = field(default_factory=list)


class Context:
    """The reads, writes and state that are available to one reconcile of one key.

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
        self.steps: dict[str, StepReport] = defaultdict(StepReport)  # by controller name
        self.holds: dict[Key, tuple[str, str]] = {}  # the controller's name, and why
        self.due: float | None = None
        self.consulted: set[Key] = set()
        self._term = term
        self._states = states
        self._enqueue = enqueue
        self._warned = states.find(key, _Warned) or ()
        self._debounced = states.find(key, _Debounced) or _Debounced()
        states.forget(key, _Warned)
        states.forget(key, _Debounced)

    @property
    def priority(self) -> Priority:
        """The one at which this key was taken from the queue."""
        return running.get().priority

    @property
    def dry_run(self) -> bool:
        """Whether writes are only planned, because of a dry run or because this key is paused.

        Only what keeps books of its own needs to ask, such as the brake.
        """
        return self._term.fence is None or self.converger.paused

    @property
    def outcomes(self) -> list[Outcome[Any]]:
        return self.converger.outcomes

    def errors(self) -> dict[str, list[Exception]]:
        """Return what went wrong in each step that ran."""
        found: dict[str, list[Exception]] = {name: [] for name in self.steps}
        for outcome in self.outcomes:
            if outcome.error:
                found[outcome.controller].append(outcome.error)
        return {
            name: list(dict.fromkeys([*failed, *self.steps[name].raised]))
            for name, failed in found.items()
        }

    @contextmanager
    def step(self, controller: str) -> Iterator[None]:
        """Run a step under this name, in logs, metrics and plans. An error ends only this step."""
        outer, self.converger.controller = self.converger.controller, controller
        report = self.steps[controller]
        try:
            yield
        except Exception as error:
            report.raised.append(error)
        finally:
            self.converger.controller = outer

    def cached(self, source: Source[R]) -> Store[R]:
        return self._term.cluster.cached(source)

    async def read(self, kind: type[R], key: Key) -> R | None:
        """Read from the API server, as before a deletion that a stale cache must not cause."""
        if found := await self._term.cluster.read(kind, key):
            self.converger.live_versions.add(found.version)
        return found

    async def read_whole(self, source: Source[R], key: Key) -> R:
        """Read a cached object with what its source trimmed. A stale cache is a `Conflict`."""
        return await self._term.cluster.read_whole(source, key)

    def trim(self, source: Source[R], cached: R, trimmed: R) -> None:
        """Have the cache hold less of an object, until `read_whole` or a change brings it back."""
        if (store := self.cached(source)).entry(cached.key) is cached:
            store.put(cached.key, trimmed)

    async def read_all(self, source: Source[R]) -> Listing[R]:
        found = await self._term.cluster.read_all(source)
        self.converger.live_versions.update(each.version for each in found.readable)
        return found

    def owner_reference(self, owner: Object) -> OwnerReference:
        """Refer to `owner` by an API version that is served, as garbage collection needs."""
        resource = self._term.cluster.resource(type(owner))
        return OwnerReference(
            api_version=resource.api_version, kind=resource.kind, name=owner.name, uid=owner.uid
        )

    async def converge(self, intent: Intent[R], *, on: Cluster | None = None) -> Outcome[R]:
        """Make the intent true. A failure is returned in the outcome, and `unwrap` raises it."""
        return await self.converger.converge(on or self._term.cluster, intent)

    async def converge_in_order(self, intents: Iterable[Intent[Any]]) -> list[Outcome[Any]]:
        """Converge the intents one after another, and go on after a failure."""
        return [await self.converge(intent) async for intent in paced(intents)]

    async def converge_together(self, intents: Sequence[Intent[R]]) -> list[Outcome[R]]:
        """Converge intents on different objects concurrently. The outcomes keep their order."""
        remaining, outcomes = enumerate(intents), dict[int, Outcome[R]]()

        async def drain() -> None:
            for position, intent in remaining:
                outcomes[position] = await self.converge(intent)
                await anyio.lowlevel.checkpoint()

        async with anyio.create_task_group() as tasks:
            for _ in intents[:_AT_A_TIME]:
                tasks.start_soon(drain)
        return [outcomes[position] for position in range(len(intents))]

    def impersonating(self, user: str) -> AbstractContextManager[None]:
        """Send requests as another user. A dry run does not, so it needs no RBAC rule for that."""
        return nullcontext() if self.dry_run else impersonating(user)

    async def perform(self, action: Callable[[], Awaitable[S]]) -> S | None:
        """Run a side effect that is not a write, such as signing. A dry run returns None."""
        return None if self.dry_run else await action()

    def connect(
        self, connection: Connection, limits: Limits | None = None
    ) -> AbstractAsyncContextManager[Cluster]:
        return self._term.connect(connection, limits)

    def state(self, kind: type[S]) -> S:
        """Return this key's instance of `kind`, which is made on first use.

        It lasts until the primary object is deleted or leadership is lost. So keep in it only what
        can be worked out again from the objects.
        """
        return self._states.get(self.key, kind)

    def forget(self, kind: type) -> None:
        self._states.forget(self.key, kind)

    def state_of(self, key: Key, kind: type[S]) -> S | None:
        """Return the state of another key of this controller, such as one that decides for many."""
        self.consulted.add(key)
        return self._states.find(key, kind)

    def enqueue(
        self,
        key: Key,
        *,
        after: float = 0.0,
        even_if_failing: bool = False,
        priority: Priority | None = None,
    ) -> None:
        """Have another key of this controller run. By default, one in backoff stays in it.

        Without a `priority` it has this reconcile's, or goes to the backlog if it is one of many.
        """
        self._enqueue(key, after, even_if_failing, priority)

    def waits(self, seconds: float) -> bool:
        """Return whether this much time is left to wait, and if so, come back after it.

        A dry run never waits, so it shows what would happen in the end.
        """
        if seconds <= 0 or self.dry_run:
            return False
        self.requeue_after(seconds)
        return True

    def debounce(self, write: str, seconds: float) -> bool:
        """Return whether to put off a write, so that one request serves several changes.

        Ask on every reconcile that wants the write. It is due `seconds` after the first did.
        """
        now = clock.monotonic()
        due = self._debounced.get(write, now + seconds)
        if put_off := self.waits(due - now):
            self.state(_Debounced)[write] = due
        return put_off

    def requeue_after(self, seconds: float) -> None:
        """Reconcile this key again within this time, even if the reconcile fails."""
        due = clock.monotonic() + seconds
        self.due = due if self.due is None else min(self.due, due)

    def wait_for_watch(self, what: str) -> None:
        """Requeue soon, because a live read contradicts the cache.

        The watch alone is not enough: if the change is undone, it may never be delivered.
        """
        self.note(f"{what} has just changed")
        self.requeue_after(_WATCH_LAG)

    def event(self, reason: str, message: str, *, warning: bool = True) -> None:
        """Record an Event on the primary object."""
        self.converger.event(reason, message, warning)

    def warn(self, reason: str, message: str, *, only_in_plan: bool = False) -> None:
        """Report something that a person should fix, although nothing has failed.

        Call it on every reconcile for as long as it is true. It is a Warning Event on the primary
        object and a line in every `plan`, and is logged when it begins.
        """
        self.steps[self.converger.controller].warnings.append(message)
        if only_in_plan:
            return
        self.event(reason, message)
        self.state(_Warned).add(message)
        if message not in self._warned:
            log.warning("needs attention", key=str(self.key), reason=reason, warning=message)

    def hold(self, keys: Iterable[Key], message: str) -> None:
        """Say that these keys' changes wait for a person. `plan` names them, and exits 1."""
        self.holds |= dict.fromkeys(keys, (self.converger.controller, message))

    def note(self, text: str) -> None:
        """Say why nothing, or nothing more, is done. `plan` shows it."""
        self.steps[self.converger.controller].notes.append(text)
