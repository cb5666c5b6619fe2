"""Detect a write fight, in which another writer keeps undoing our change, and back off.

How often an object is written proves nothing: a rollout rewrites a status many times a second. A
write counts towards a fight if, after our last write to that object,

- it is the same change again, or
- another writer has changed the very fields that we now change.

Any other write resets the count. So does a new UID of an object that its key is about.
"""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ocm_async import clock
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Object
from ocm_async.kube import wire
from ocm_async.kube.errors import Failure
from ocm_async.kube.resource import Json
from ocm_async.kube.transport import FIELD_MANAGER
from ocm_async.runtime.intents import Action, Change

T = TypeVar("T")

LONGEST_GAP = 30.0  # seconds; repeats that are further apart than this are not a fight
LONGEST_BACKOFF = 300.0

_TIMES = re.compile(rb'Time":"[^"]*"')


class WriteFight(Failure):
    """A write was not sent, because another writer keeps undoing it."""

    def __init__(self, retry_after: float) -> None:
        self.retry_after = retry_after


class Attempt(NamedTuple):
    """A change, with the hashes that `Fights` keeps of it. They cost less than the objects."""

    change: Change[Any]
    object: int
    target: int  # the object together with the controller
    uids: int  # of the objects that the key is about
    signature: int

    @classmethod
    def of(cls, controller: str, cluster: Hashable, change: Change[Any], uids: int) -> "Attempt":
        written = hash((cluster, type(change.target), change.target.key))
        target = hash((controller, written))
        return cls(change, written, target, uids, hash((signature(change), uids)))


@dataclass(slots=True)
class _Streak:
    """A controller's successive writes to one object. Most get only one write, and no streak."""

    signature: int
    uids: int
    object: int
    at: float = 0.0
    repeats: int = 1
    varied: bool = False  # the repeats differ in content, as new certificates do
    backoff: float = 0.0  # seconds


class _Recent(Generic[T]):
    """A map whose entries expire after one or two `LONGEST_GAP`s, with no sweep."""

    def __init__(self) -> None:
        self.newer: dict[int, T] = {}
        self.older: dict[int, T] = {}

    def get(self, key: int) -> T | None:
        return self.newer.get(key, self.older.get(key))

    def rotate(self, age: float) -> None:
        self.older, self.newer = self.newer if age < 2 * LONGEST_GAP else {}, {}


class Fights:
    """Counts repeated writes to each object, and backs off after `threshold` in a row.

    Call `check` before each write, and `applied` after it. A threshold of 0 turns it off.
    """

    def __init__(self, threshold: int, now: Callable[[], float] = clock.monotonic) -> None:
        self._threshold = threshold
        self._clock = now
        self._writes: _Recent[int | _Streak] = _Recent()  # a lone write is just its signature
        self._in_backoff: dict[int, _Streak] = {}
        # How our last write, by any controller, left an object that has a streak.
        self._stored: _Recent[tuple[Object | None]] = _Recent()
        self._rotated_at = now()

    def check(self, attempt: Attempt) -> None:
        """Raise `WriteFight` if this change is in backoff. A different change never is."""
        streak = self._in_backoff.get(attempt.target)
        if streak is None or streak.uids != attempt.uids:
            return
        same_fight = attempt.signature == streak.signature or (
            streak.varied and self._was_undone(attempt)
        )
        if same_fight and (wait := streak.at + streak.backoff - self._clock()) > 0:
            raise WriteFight(wait)

    def applied(self, attempt: Attempt, stored: Object | None) -> None:
        if not self._threshold:
            return
        now = self._clock()
        self._forget(now)
        last = self._in_backoff.pop(attempt.target, None) or self._writes.get(attempt.target)
        if last is None:
            self._writes.newer[attempt.target] = attempt.signature
        else:
            streak = _Streak(last, attempt.uids, attempt.object) if isinstance(last, int) else last
            self._writes.newer[attempt.target] = streak
            self._count_repeat(streak, attempt)
            self._back_off_if_due(streak, attempt.target, now)
            self._stored.newer[attempt.object] = (stored,)
        self.left_as(attempt, stored)

    def left_as(self, attempt: Attempt, stored: Object | None) -> None:
        """Take note of a write without counting it."""
        if self._stored.get(attempt.object):
            self._stored.newer[attempt.object] = (stored,)

    def _count_repeat(self, streak: _Streak, attempt: Attempt) -> None:
        if attempt.signature == streak.signature:
            streak.repeats, streak.varied = streak.repeats + 1, False
        elif attempt.uids == streak.uids and self._was_undone(attempt):
            # After equal repeats, other content is a new reason, and the count starts again.
            fresh = streak.repeats > 1 and not streak.varied
            streak.repeats, streak.varied = 1 if fresh else streak.repeats + 1, True
        else:
            streak.repeats, streak.varied = 1, False
        streak.signature, streak.uids = attempt.signature, attempt.uids

    def _back_off_if_due(self, streak: _Streak, target: int, now: float) -> None:
        streak.at = now
        if streak.repeats >= max(2, self._threshold):
            streak.backoff = min(max(LONGEST_GAP, streak.backoff * 2), LONGEST_BACKOFF)
            self._in_backoff[target] = streak
        else:
            streak.backoff = 0.0

    def _was_undone(self, attempt: Attempt) -> bool:
        if (ours := self._stored.get(attempt.object)) is None:
            return False
        stored, change = ours[0], attempt.change
        if stored is None or change.before is None or change.after is None:
            return (stored is None) != (change.before is None)  # it has gone, or come back
        if change.before.version == stored.version:
            return False
        return bool(_changed(stored, change.before) & _changed(change.before, change.after))

    def _forget(self, now: float) -> None:
        if (age := now - self._rotated_at) > LONGEST_GAP:
            self._rotated_at = now
            self._in_backoff = {
                key: it
                for key, it in self._in_backoff.items()
                if now < it.at + it.backoff * 1.5 + LONGEST_GAP
            }
            contested = {it.object: self._stored.get(it.object) for it in self._in_backoff.values()}
            self._writes.rotate(age)
            self._stored.rotate(age)
            self._stored.newer = {key: stored for key, stored in contested.items() if stored}


def signature(change: Change[Any]) -> int:
    """Return a hash that is equal for changes to the same state, apart from timestamps."""
    if change.action is Action.CREATE or change.action is Action.DELETE:
        return hash(change.action)
    return hash(_TIMES.sub(b"", wire.dump(change.patch)))


def other_manager(body: Json) -> str | None:
    """The field manager, other than us, that wrote to this object last."""
    entries = body["metadata"].get("managedFields") or ()
    others = [entry for entry in entries if entry.get("manager") != FIELD_MANAGER]
    latest = max(reversed(others), key=lambda entry: entry.get("time", ""), default=None)
    return latest.get("manager") if latest else None


def _changed(before: Object, after: Object) -> set[tuple[str, ...]]:
    old, new = dict(_fields(codec.encode(before))), dict(_fields(codec.encode(after)))
    return {path for path in old | new if old.get(path) != new.get(path)}


def _fields(value: Any, *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Writers share lists such as conditions, so each named item is a field of its own."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, *path, key)
    elif isinstance(value, list):
        for item in value:
            name = item.get("type") or item.get("name") if isinstance(item, dict) else None
            yield (*path, str(name or item)), item
    else:
        yield path, value
