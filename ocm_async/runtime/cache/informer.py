"""The informer: it lists and then watches one source, and keeps its cache current."""

import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Generic

import anyio
import structlog

from ocm_async import clock
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Key, R, Unreadable
from ocm_async.kube import wire
from ocm_async.kube.client import ANY_VERSION, Client, Page
from ocm_async.kube.errors import Expired, Failure, Throttled
from ocm_async.kube.resource import Json, Resource, revision
from ocm_async.runtime.backoff import jittered, next_delay
from ocm_async.runtime.cache.history import Checkpoint, History
from ocm_async.runtime.cache.overlay import DroppedWrites, Overlay
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.source import Source

log = structlog.get_logger()

# Told an object's state before and after a change. None is absence.
Listener = Callable[[R | Unreadable | None, R | Unreadable | None], None]

_FIRST_RETRY = 0.1
_LONGEST_RETRY = 10.0
_HEALTHY_WATCH = 0.7  # seconds; one that ends sooner is reopened with backoff
_SHORTEST_WATCH = 1  # seconds; the server counts no finer
_PAGED_ATTEMPTS = 2


class StaleServer(Failure):
    """The API server's own cache, which feeds its watches, is from before a restore of etcd."""


class Informer(Generic[R]):
    """Keeps `store` equal to what the server selects for one source.

    `synced` is set after the first whole list. From then on the store may lag, but is never
    partial: a later list is swapped in at once, and listeners hear of what the watch missed. `run`
    outlasts any failure of the server. Meanwhile the store stays as it was, and `problem` says why.
    """

    def __init__(
        self, client: Client, resource: Resource, source: Source[R], history: History
    ) -> None:
        self.source = source
        self.overlay: Overlay[R] = Overlay()
        self.store = self.overlay.store
        self.synced = anyio.Event()
        self.problem: Failure | None = None  # why the cache is not following the server
        self.heard_at = clock.monotonic()
        self.listed = 0  # objects received in lists, as a sign of progress
        # Listeners are hearing what a list found. An absence then need not be a deletion.
        self.announcing_list = False
        self._client = client
        self._resource = resource
        self._history = history
        self._listeners: list[Listener[R]] = []
        self._version: str | None = None  # None: we must list
        self._following = anyio.CancelScope()
        self._attempt = anyio.CancelScope()
        self._watching = anyio.CancelScope()
        self._opened_at = math.inf
        self._current_at = -math.inf  # the store is known to hold all changes up to this time
        self._needed_at = -math.inf
        self._advanced = anyio.Event()
        self._failing = False  # then a page or an open watch is no sign that the cache is current

    @contextmanager
    def listening(self, listener: Listener[R]) -> Iterator[None]:
        """`listener` hears of each change after the first list. It must not block or raise."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def run(self) -> None:
        with self._following:
            await self._run()

    async def catch_up(self, moment: float) -> None:
        """Wait until the store is shown to hold every change from before that monotonic time.

        An open watch shows nothing: its events may lie unread, or its connection may be dead.
        """
        if moment > self._needed_at:
            self._needed_at = moment
            self._watching.cancel()
        while self._current_at < moment:
            await self._advanced.wait()

    def freeze(self) -> None:
        """Stop following the server, so that a plan works on one state of it."""
        self._following.cancel()

    def list_again(self) -> None:
        """Give up the watch or list that is under way, as it may belong to a lost history."""
        self._attempt.cancel()

    def assume(self, key: Key, found: R | None) -> None:
        """Show a change that was only planned, as if the watch had delivered it."""
        self.freeze()
        old, new = self.store.entry(key), found if found and self.source.matches(found) else None
        self.store.put(key, new)
        self._notify(old, new)

    async def _run(self) -> None:
        delay = 0.0
        while True:
            self._opened_at = math.inf
            with anyio.CancelScope() as self._attempt:
                wait = await self._follow()
                if clock.monotonic() - self._opened_at > _HEALTHY_WATCH:
                    delay = 0.0
                else:
                    wait = max(wait, _FIRST_RETRY)
                delay = next_delay(delay, at_least=wait, cap=_LONGEST_RETRY)
                await clock.sleep(jittered(delay))
            if self._attempt.cancel_called:
                self._version, delay = None, 0.0

    async def _follow(self) -> float:
        """Follow one watch to its end, and return the least time to wait before the next."""
        try:
            version = self._version or await self._list()
            while self._current_at < self._needed_at:
                version = await self._replay(version)
            with anyio.CancelScope() as self._watching:
                await self._watch(version)
        except Expired as error:
            log.info("listing again", source=str(self.source), cause=str(error))
            self._version = None
        except Failure as error:
            if str(error) != str(self.problem):
                log.warning("cannot follow", source=str(self.source), error=str(error))
            self.problem, self._failing = error, True
            if self._opened_at == math.inf and not isinstance(error, Throttled):
                self._version = None  # a server that was away may come back with another history
            return error.retry_after
        else:
            self._heard(for_sure=True)
        return 0.0

    async def _replay(self, version: str) -> str:
        """Take in what was missed, in short watches. A list of a large hub would take a minute.

        That is done when one passes the server's present revision, or ends with no event.
        """
        began = clock.monotonic()
        namespace, name = self._any_key()
        one = replace(self.source.selection, namespace=namespace, name=name)
        present = (await self._client.sample(self._resource, one)).revision
        if revision(present) < revision(version):
            raise Expired(410, f"the revision has gone back from {version} to {present}")
        while revision(version) < revision(present):
            await self._watch(version, _SHORTEST_WATCH)
            if self._version is None or self._version == version:
                break
            version = self._version
        self._is_current(began)
        return version

    def _is_current(self, moment: float) -> None:
        self._current_at = moment
        self._advanced.set()
        self._advanced = anyio.Event()

    async def _watch(self, version: str, seconds: float = math.inf) -> None:
        await self._client.watch(
            self._resource, self.source.selection, version, self._on_open, self._on_event, seconds
        )

    def _heard(self, for_sure: bool) -> None:
        if for_sure or not self._failing:
            self.heard_at, self._failing = clock.monotonic(), False

    async def _list(self) -> str:
        """Fill the store, and return the version to watch from."""
        if not self.synced.is_set():
            # Before Kubernetes 1.31, an up-to-date list makes the server read every object of the
            # kind from etcd to find a few by name. The watch makes up for what its cache lacks.
            by_name = bool(self.source.selection.name)
            return await self._list_whole(may_lag=by_name and not self.source.selection.namespace)
        namespace, name = self._any_key()
        one = replace(self.source.selection, namespace=namespace, name=name)
        cached = await self._client.sample(self._resource, one, ANY_VERSION)
        version = await self._list_whole(may_lag=False)
        if revision(cached.revision) > revision(version):
            # Its watch would replay the changes that the restore undid. Lists must do meanwhile.
            stale = StaleServer("the API server's cache is from before a restore; restart it")
            stale.retry_after = self._client.limits.watch_timeout / 2
            raise stale
        return version

    async def _list_whole(self, may_lag: bool) -> str:
        for _ in range(_PAGED_ATTEMPTS):
            with suppress(Expired):  # the snapshot ran out; its pages are worth nothing
                pages = self._client.pages(self._resource, self.source.selection, may_lag=may_lag)
                return await self._take_in(pages)
        return await self._take_in(self._one_page())

    async def _one_page(self) -> AsyncIterator[Page]:
        yield await self._client.list_page(self._resource, self.source.selection, paged=False)

    async def _take_in(self, pages: AsyncIterator[Page]) -> str:
        began = clock.monotonic()
        changed: dict[Key, R | Unreadable | None] = {}
        missing = {key async for key in paced(self.overlay.watched_keys())}
        newest = self._any_key()
        newest_version, newest_revision = None, -1
        async for page in pages:
            self._heard(for_sure=not page.continue_token)
            async for body in paced(page.items):
                # Decoded even if we know its version, which a restored etcd gives out again.
                entry = self._decode(body, page.size)
                key = entry.key  # the record's key holds the shared strings
                missing.discard(key)
                if _differs(self.overlay.watched(key), entry):
                    changed[key] = entry
                number = revision(entry.version)
                if number > newest_revision:
                    newest, newest_version, newest_revision = key, entry.version, number
            self.listed += len(page.items)
        changed.update(dict.fromkeys(missing))
        before = {key: self.overlay.watched(key) for key in changed} if self.synced.is_set() else {}
        dropped = self.overlay.observe_list(changed, began)
        self._version = page.version
        self._checkpoint(newest, newest_version, newest_version or "", page.version)
        if not isinstance(self.problem, StaleServer):
            self.problem = None
        self.synced.set()
        await self._announce(before, changed, dropped)
        self._is_current(began)
        return page.version

    async def _announce(
        self,
        before: dict[Key, R | Unreadable | None],
        changed: dict[Key, R | Unreadable | None],
        dropped: DroppedWrites[R],
    ) -> None:
        with anyio.CancelScope(shield=True):  # the next list would not find these changes again
            self.announcing_list = True
            async for key, old in paced(before.items()):
                self._notify(old, changed[key])
            async for written, found in paced(dropped):
                self._notify(written, found)
            self.announcing_list = False

    def _any_key(self) -> Key:
        """One that we may ask about, whether or not it exists."""
        selection = self.source.selection
        return Key(selection.namespace or "default", selection.name or "default")

    def _checkpoint(self, key: Key, version: str | None, changed: str, at: str) -> None:
        checkpoint = Checkpoint(self._resource, self.source.selection, key, version, changed, at)
        self._history.saw(self, checkpoint)

    def _on_open(self) -> None:
        if self.problem is not None:
            log.info("following again", source=str(self.source))
        self.problem = None
        self._opened_at = clock.monotonic()
        self._heard(for_sure=False)
        for written, found in self.overlay.expire():
            self._notify(written, found)

    def _on_event(self, event: str, body: Json, size: int) -> None:
        metadata = body["metadata"]
        version = self._version = metadata["resourceVersion"]
        self._heard(for_sure=True)
        if event == "BOOKMARK":
            return
        key = codec.key_of(body)
        old = self.overlay.watched(key)
        new: R | Unreadable | None = None
        if event != "DELETED":
            shown = self.store.entry(key)  # our own write is already decoded, from its reply
            new = shown if shown and shown.version == version else self._decode(body, size)
        self.overlay.observe(key, new, metadata.get("uid", ""), version)
        self._checkpoint(key, version if new else None, version, version)
        self._notify(old, new)

    def _decode(self, body: Json, size_at_most: int) -> R | Unreadable:
        kind, limit = self.source.kind, self._client.limits.max_object_bytes
        entry: R | Unreadable
        if size_at_most > limit and _size(body) > limit:
            entry = codec.unreadable(kind, body, f"it is larger than {limit} bytes")
        else:
            entry = codec.decode(kind, body)
        if not isinstance(entry, Unreadable):
            return self.source.as_cached(entry)
        if entry != self.store.entry(entry.key):
            key = str(entry.key)
            log.warning("unreadable object", kind=entry.kind, object=key, error=entry.problem)
        return entry

    def _notify(self, old: R | Unreadable | None, new: R | Unreadable | None) -> None:
        if old != new:  # a change to fields that we do not keep wakes nobody
            for listener in self._listeners:
                listener(old, new)


def _differs(old: R | Unreadable | None, new: R | Unreadable | None) -> bool:
    return old is None or new is None or old.version != new.version or old != new


def _size(body: Json) -> int:
    with suppress(Failure):
        return len(wire.dump(body))
    return 0  # too deep to measure, which is no reason to refuse it
