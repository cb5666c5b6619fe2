"""Keep a store in step with a watch, with our own writes laid over it until the watch catches up.

Versions are opaque, so nothing here asks which of two is newer. It relies on order alone: a watch
delivers every version of an object, and a list holds every write that finished before it began.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Generic

from ocm_async import clock
from ocm_async.apis.base.record import Key, R, Unreadable
from ocm_async.runtime.cache.store import Store

# A write that the watch never confirms must not hide the truth for good.
_LONGEST_OVERLAY = 300.0

# What we wrote and what took its place. No watch event reports a write that was undone in a gap.
DroppedWrites = list[tuple[R | Unreadable | None, R | Unreadable | None]]


@dataclass(slots=True)
class _Pending(Generic[R]):
    """A write of ours that the cache shows, and that the watch has yet to deliver."""

    watched: R | Unreadable | None  # what the watch last said, underneath
    uid: str
    version: str | None  # None after a delete
    written_at: float


@dataclass(slots=True, eq=False)
class Write:
    """A request under way, and what the watch has said of its object meanwhile."""

    key: Key
    versions_seen: set[str] = field(default_factory=set)
    relisted: bool = False


class Overlay(Generic[R]):
    """Shows our own writes in a `Store` until the watch delivers them.

    Every change to `store` comes through here: the watch's by `observe`, and ours by `wrote`.
    """

    def __init__(self) -> None:
        self.store: Store[R] = Store()
        self._pending: dict[Key, _Pending[R]] = {}
        self._writes: dict[Key, list[Write]] = {}
        self.additions: dict[Key, dict[str, Any]] = {}  # what the server added to our writes

    def watched(self, key: Key) -> R | Unreadable | None:
        """The object as the watch last gave it, without our writes."""
        pending = self._pending.get(key)
        return pending.watched if pending else self.store.entry(key)

    def watched_keys(self) -> Iterator[Key]:
        """Lazy, over a snapshot, so that a large cache can be walked in slices."""
        keys = chain((entry.key for entry in list(self.store.entries())), list(self._pending))
        return filter(self.watched, keys)

    def observe(self, key: Key, entry: R | Unreadable | None, uid: str, version: str) -> None:
        """Take in a watch event. `entry` is None for a deletion."""
        for write in self._writes.get(key, ()):
            write.versions_seen.add(version)
        if entry is None:
            self.additions.pop(key, None)
        if pending := self._pending.get(key):
            deleted = entry is None and uid == pending.uid
            if not deleted and version != pending.version:
                pending.watched = entry
                return
            del self._pending[key]
        self.store.put(key, entry)

    def observe_list(
        self, changed: dict[Key, R | Unreadable | None], began: float
    ) -> DroppedWrites[R]:
        """Take in, in one step, what a list that began at `began` found to be different."""
        dropped: DroppedWrites[R] = []
        for key, entry in changed.items():
            if entry is None:
                self.additions.pop(key, None)
            # The list may or may not hold our write. At worst, dropping it costs one conflict.
            if self._pending.pop(key, None):
                dropped.append((self.store.entry(key), entry))
            for write in self._writes.get(key, ()):
                write.relisted = True
            self.store.put(key, entry)
        return dropped + self._drop_pending(before=began)

    def expire(self) -> DroppedWrites[R]:
        return self._drop_pending(before=clock.monotonic() - _LONGEST_OVERLAY)

    @contextmanager
    def writing(self, key: Key) -> Iterator[Write]:
        write = Write(key)
        self._writes.setdefault(key, []).append(write)
        try:
            yield write
        finally:
            self._writes[key].remove(write)
            if not self._writes[key]:
                del self._writes[key]

    def wrote(self, write: Write, reply: R) -> None:
        watched = self.watched(write.key)
        known = reply.version in write.versions_seen or (
            watched and watched.version == reply.version
        )
        if not known and not write.relisted:
            self._pending[write.key] = _Pending(
                watched, reply.uid, reply.version, clock.monotonic()
            )
            self.store.put(write.key, reply)

    def removed(self, key: Key, uid: str) -> None:
        shown = self.store.entry(key)
        if shown is not None and shown.uid == uid:  # else the watch was first
            self._pending[key] = _Pending(self.watched(key), uid, None, clock.monotonic())
            self.store.put(key, None)

    def _drop_pending(self, before: float) -> DroppedWrites[R]:
        dropped: DroppedWrites[R] = []
        older = [key for key, each in self._pending.items() if each.written_at < before]
        for key in older:
            watched = self._pending.pop(key).watched
            dropped.append((self.store.entry(key), watched))
            self.store.put(key, watched)
        return dropped
