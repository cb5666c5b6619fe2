"""Which names an informer polls for a while, because their watch events cost too much.

A watch sends the whole object for each change. If a thousand clients each watch and write one
object, that is a million copies. So a noisy name is left out of the watch, and listed between one
short watch and the next. A field selector cannot pair it with a namespace, so its namesakes in
other namespaces are muted with it.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

POLL_PERIOD = 20.0  # seconds at most, for an object of up to POLL_BYTES
POLL_BYTES = 100_000  # a larger one is polled more rarely, but after every watch timeout
# A name is noisy once it has had this many events, and this many bytes, within the window.
EVENTS = 3
BYTES = 256 * 1024
WINDOW = 60.0  # seconds; a server that is swamped by these events sends them slowly
MOST_MUTED = 16  # each costs a list in every period


@dataclass(slots=True)
class _Spent:
    events: int = 0
    size: int = 0


class Muting:
    def __init__(self) -> None:
        self.left_out: tuple[str, ...] = ()  # of the last watch, and so owed a poll
        # By name, the revision of the last change that a poll has shown.
        self._muted: dict[str, int] = {}
        self._ahead: dict[str, int] = {}  # no longer muted, but the watch has yet to get there
        self._spent: dict[str, _Spent] = {}
        self._window_ends = 0.0
        self._largest = 0  # bytes of a muted object

    def heard(self, name: str, size: int, now: float) -> bool:
        """Count a watch event. True if it mutes the name, so that the watch must be reopened."""
        if now >= self._window_ends:
            self._spent, self._window_ends = {}, now + WINDOW
        spent = self._spent.setdefault(name, _Spent())
        spent.events += 1
        spent.size += size
        noisy = spent.events >= EVENTS and spent.size >= BYTES
        if not noisy or name in self._muted or len(self._muted) >= MOST_MUTED:
            return False
        self._largest = max(size, self._largest if self._muted else 0)
        self._muted[name] = 0
        return True

    def next_watch(self) -> float:
        """Bring `left_out` up to date, and return the most seconds that the watch may last."""
        before, self.left_out = self.left_out, tuple(self._muted)
        if not self.left_out:
            return math.inf
        period = POLL_PERIOD * max(1, self._largest / POLL_BYTES)
        # All clients mute at the same event, and must not go on to poll in step.
        return period * (1 if before == self.left_out else random.uniform(0.25, 1))

    def at_least(self, name: str, watch_at: int) -> int:
        """The oldest revision that a poll may show, without a gap or a step back."""
        return max(watch_at, self._muted[name])

    def polled(self, name: str, changes: Sequence[int], watch_at: int) -> None:
        """Unmute the name unless it has changed since `watch_at`, and since the last poll.

        `changes` are the revisions of those that this poll found. The watch keeps up with them by
        bookmarks, but the server does not send one in every watch.
        """
        shown = self._muted[name] = max([self._muted[name], *changes])
        if changes and shown > watch_at:
            return
        del self._muted[name]
        self._spent.pop(name, None)
        self.left_out = tuple(each for each in self.left_out if each != name)
        if shown > watch_at:
            self._ahead[name] = shown

    def is_replay(self, name: str, revision: int) -> bool:
        """Whether a poll has already shown this watch event, or what came after it."""
        replay = revision <= self._ahead.get(name, -1)
        self._ahead = {each: shown for each, shown in self._ahead.items() if shown > revision}
        return replay

    def listed(self) -> None:
        """A whole list has brought every name and the watch to one revision."""
        self.left_out, self._muted, self._ahead, self._spent = (), {}, {}, {}
