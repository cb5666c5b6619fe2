"""One cluster: its client, the API versions chosen on it, and its shared informers."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ocm_async import clock
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import EMPTY, Key, Object, R, Unreadable, UnreadableError
from ocm_async.apis.core import LEASES, ServiceAccount
from ocm_async.kube.client import Client
from ocm_async.kube.connection import Connection
from ocm_async.kube.discovery import CRDS, discover
from ocm_async.kube.errors import AlreadyExists, ConfigError, Conflict, Failure, Forbidden, NotFound
from ocm_async.kube.resource import Json, Resource
from ocm_async.kube.transport import Limits, Observer
from ocm_async.runtime.cache.history import History
from ocm_async.runtime.cache.informer import Informer
from ocm_async.runtime.cache.store import Listing, Store
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.source import Source
from ocm_async.runtime.window import WriteWindow

_ESTABLISH_WAITS = (0.05, 0.1, 0.25, 0.5, 1, 2)  # seconds; a new CRD is served a moment later


class NotSynced(Failure):
    """A cache was read before its first list was complete."""

    retry_after = 0.5


@dataclass
class _Shared:
    """An informer, and the count of its users."""

    informer: Informer[Any]
    scope: anyio.CancelScope
    users: int = 0


class Cluster:
    """Reads from one API server, through its caches (`cached`) or directly (`read`)."""

    def __init__(self, client: Client, tasks: TaskGroup, pinned: Mapping[str, str]) -> None:
        self.client = client
        self.window = WriteWindow(client.limits.connections)
        self._tasks = tasks
        self._pinned = pinned
        self._resources: dict[Resource, Resource] = {}
        self._discovering = anyio.Lock()
        self._shared: dict[Source[Any], _Shared] = {}
        self._assumed: dict[tuple[type, Key], Any] = {}
        self._undefined: set[type] = set()  # kinds that a dry run takes to have no objects
        self._history = History(client, self._list_again)
        tasks.start_soon(self._history.run, name=f"history of {client.server}")

    async def serves(self, kind: type[Object]) -> bool:
        """Return whether the kind is served. If so, `resource` gives its version from now on."""
        declared = kind.resource
        async with self._discovering:
            if declared not in self._resources:
                found = await discover(self.client, declared, self._pinned.get(declared.group))
                if found is None:
                    return False
                self._resources[declared] = found
        return True

    async def define(self, kind: type[Object], dry_run: bool) -> bool:
        """Create the CRD of one of our own kinds if we may, and return whether it can be used."""
        if dry_run:
            self._undefined.add(kind)
            return True
        with suppress(Forbidden):
            with suppress(AlreadyExists):
                await self.client.post(CRDS.collection(""), kind.definition())
            for wait in _ESTABLISH_WAITS:
                await clock.sleep(wait)
                if await self.serves(kind):
                    return True
        return False

    async def confirm_version(self, kind: type[Object]) -> None:
        """Raises if another version has replaced ours. Records of two versions must not mix."""
        found = None
        with suppress(Failure):
            found = await discover(
                self.client, kind.resource, self._pinned.get(kind.resource.group)
            )
        if found not in (None, self.resource(kind)):
            raise ConfigError(
                f"{self.resource(kind).api_version} is no longer served; "
                "start again, to use the version that is"
            )

    def resource(self, kind: type[Object]) -> Resource:
        return self._resources.get(kind.resource, kind.resource)

    def informers(self) -> list[Informer[Any]]:
        return [shared.informer for shared in self._shared.values()]

    def informer(self, source: Source[R]) -> Informer[R] | None:
        shared = self._shared.get(source)
        return shared.informer if shared else None

    @contextmanager
    def watching(self, source: Source[R]) -> Iterator[Informer[R]]:
        """The first user of a source starts its informer, and the last one stops it."""
        if source not in self._shared:
            informer = Informer(self.client, self.resource(source.kind), source, self._history)
            self._shared[source] = _Shared(informer, anyio.CancelScope())
            if source.kind in self._undefined:
                informer.synced.set()
            else:
                self._tasks.start_soon(_run, self._shared[source], name=f"informer of {source}")
        shared = self._shared[source]
        shared.users += 1
        try:
            yield shared.informer
        finally:
            shared.users -= 1
            if not shared.users:
                self._shared.pop(source).scope.cancel()
                self._history.forget(shared.informer)

    def cached(self, source: Source[R]) -> Store[R]:
        """Return a source's cache. Raise until it has synced, lest it read as an empty cluster."""
        informer = self.informer(source)
        if informer is None or not informer.synced.is_set():
            raise NotSynced(f"the cache of {source} has not synced")
        return informer.store

    def newest(self, source: Source[R], known: R) -> R:
        """Return the cached object with the same UID, or else `known`."""
        informer = self.informer(source)
        cached = informer.store.entry(known.key) if informer else None
        return cached if isinstance(cached, Object) and cached.uid == known.uid else known

    async def read(self, kind: type[R], key: Key) -> R | None:
        """Ask the server. None means that it says the object does not exist."""
        if (kind, key) in self._assumed:
            assumed: R | None = self._assumed[kind, key]
            return assumed
        try:
            return readable(kind, await self.client.get(self.resource(kind).path(*key)))
        except NotFound:
            return None

    async def read_whole(self, source: Source[R], key: Key) -> R:
        """Undo the source's `trim` for one object. The cache holds it whole until it changes."""
        live = None
        with suppress(NotFound):
            live = readable(
                source.kind, await self.client.get(self.resource(source.kind).path(*key))
            )
        store = self.cached(source)
        shown = store.entry(key)
        # Only the watch may move the cache to another version. A planned object has none.
        if live is None or shown is None or shown.version not in (live.version, ""):
            raise Conflict(409, f"{source.kind.resource.kind} {key} has changed")
        store.put(key, live)
        return live

    async def read_all(self, source: Source[R]) -> Listing[R]:
        """Ask the server for a whole selection."""
        found = Store[R]()
        async for page in self.client.pages(self.resource(source.kind), source.selection):
            async for body in paced(page.items):
                found.put(codec.key_of(body), codec.decode(source.kind, body))
        for (kind, key), assumed in self._assumed.items():
            if kind is source.kind:
                found.put(key, assumed if assumed and source.matches(assumed) else None)
        return found.all()

    async def renew_lease(self, key: Key, holder: str) -> None:
        """Renew a Lease as a heartbeat. It bypasses plans, pauses and the log of changes."""
        now = clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        patch = {"spec": {"holderIdentity": holder, "renewTime": now}}
        await self.client.patch(LEASES.path(*key), patch)

    async def request_token(self, account: Key, seconds: float) -> str:
        """Request a ServiceAccount token. The server may shorten its life, and stores nothing."""
        path = ServiceAccount.resource.path(*account, "token")
        reply = await self.client.post(path, {"spec": {"expirationSeconds": round(seconds)}})
        return str(reply["status"]["token"])

    def assume(self, kind: type[R], key: Key, found: R | None) -> R | None:
        """For a plan: from now on, caches and reads alike show `found`, with no version."""
        found = self._assumed[kind, key] = replace(found, version="") if found else None
        for informer in self.informers():
            if informer.source.kind is kind:
                informer.assume(key, found)
        return found

    def _list_again(self) -> None:
        for informer in self.informers():
            informer.list_again()


@asynccontextmanager
async def open_cluster(
    connection: Connection,
    limits: Limits | None = None,
    *,
    observe: Observer | None = None,
    pinned: Mapping[str, str] = EMPTY,
) -> AsyncIterator[Cluster]:
    """Connect to a cluster. `pinned` maps an API group to the only version that may be used."""
    raised: Exception | None = None
    async with Client(connection, limits, observe) as client, anyio.create_task_group() as tasks:
        try:
            yield Cluster(client, tasks, pinned)
        except Exception as error:
            raised = error  # the caller gets its own error back, not a group that holds it
        tasks.cancel_scope.cancel()
    if raised:
        raise raised


def readable(kind: type[R], body: Json) -> R:
    found = codec.decode(kind, body)
    if isinstance(found, Unreadable):
        raise UnreadableError(found)
    return found


async def _run(shared: _Shared) -> None:
    with shared.scope:
        await shared.informer.run()
