"""Remember values within a budget of bytes.

One object can be a few hundred bytes or a megabyte, so a bound on their number bounds nothing.
"""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MIB = 1 << 20
_ENTRY = 300  # bytes that a small object and its place in a pool take, besides its text

# Estimates from a key how many bytes it and its value keep alive.
SizeOf = Callable[[Any], int]


def _like_its_text(key: object) -> int:
    """For a value that is no larger than its key."""
    return _ENTRY + 2 * len(repr(key))


class Pool(dict[K, V]):
    """A dict that drops its oldest entries to make room. Add to it only with `keep`.

    It keeps no order of use, so a hit costs one dict lookup. Threads may share it.
    """

    def __init__(self, budget: int, size_of: SizeOf = _like_its_text) -> None:
        self._room, self._size_of = budget, size_of
        self._sizes = deque[tuple[K, int]]()  # the oldest first
        self._lock = threading.Lock()

    def keep(self, key: K, value: V) -> V:
        """A value that is larger than the whole budget is kept alone."""
        size = self._size_of(key)
        with self._lock:
            if key not in self:
                while self._sizes and size > self._room:
                    oldest, freed = self._sizes.popleft()
                    del self[oldest]
                    self._room += freed
                self[key] = value
                self._sizes.append((key, size))
                self._room -= size
        return value


def memoized(
    budget: int, size_of: SizeOf = _like_its_text
) -> Callable[[Callable[[K], V]], Callable[[K], V]]:
    """Keep the results of a pure function in a `Pool`."""

    def decorate(function: Callable[[K], V]) -> Callable[[K], V]:
        class Results(Pool[Any, Any]):
            def __missing__(self, argument: K) -> Any:
                return self.keep(argument, function(argument))

        return Results(budget, size_of).__getitem__

    return decorate
