"""The order of the work queue and of waiting writes: priorities, and rounds among object names."""

from contextvars import ContextVar
from enum import IntEnum
from typing import NamedTuple, TypeVar

K = TypeVar("K")

_NEWCOMERS = 8  # in a row; then the others get a round, since new names need never end


class Priority(IntEnum):
    """Lower values run first."""

    EMERGENCY = 0  # such as a rollback; its writes pass other writes too
    LIVE = 1  # something has just changed
    URGENT = 2  # known to need a write, but one of many
    BACKLOG = 3  # probably in order, as at the start and on a resync


class Run(NamedTuple):
    """A reconcile, as far as the order of its writes depends on it."""

    priority: Priority = Priority.LIVE
    since: float = 0.0  # the monotonic time at which it began


_NO_RECONCILE = Run()
running = ContextVar("running", default=_NO_RECONCILE)  # in the current task


def note_priority(priorities: dict[K, Priority], key: K, priority: Priority) -> None:
    """Note a key that is to run later, at the most pressing priority that it has been given."""
    priorities[key] = min(priority, priorities.get(key, priority))


class RoundRobin:
    """Gives each waiter a round number. Serve waiters by that number, and then by arrival.

    Each name has one waiter in a round, and a name that had nothing waiting (a newcomer) goes ahead
    of all. An add-on has the same name on every cluster, so one cluster's change never waits for
    another add-on's whole fleet.
    """

    def __init__(self) -> None:
        self._current = 0
        self._newcomers = 0
        self._last: dict[str, int] = {}  # the last round of each name that waits

    def __contains__(self, name: str) -> bool:
        return name in self._last

    def join(self, name: str) -> int:
        last = self._last.get(name)
        joined = self._last[name] = self._current - 1 if last is None else last + 1
        return joined

    def leave(self, name: str, joined: int) -> None:
        self._newcomers = self._newcomers + 1 if joined < self._current else 0
        if self._newcomers > _NEWCOMERS:
            self._current, self._newcomers = self._current + 1, 0
        self._current = max(self._current, joined)
        self.withdraw(name, joined)

    def withdraw(self, name: str, joined: int) -> None:
        """With its last waiter gone, a name is a newcomer again."""
        if self._last.get(name) == joined:
            del self._last[name]
