"""Remember the results of a pure function within a budget of bytes.

One object can be a few hundred bytes or a megabyte, so a bound on their number bounds nothing.
"""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from operator import itemgetter
from typing import Any, TypeVar

from cachetools import LRUCache, cached

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MIB = 1 << 20
_ENTRY = 200  # bytes that a small object and its place in a dict take, besides its text


def memoized(
    budget: int, size_of: Callable[[Any], int]
) -> Callable[[Callable[[K], V]], Callable[[K], V]]:
    """`size_of` estimates from the argument how many bytes it and its result keep alive."""

    def decorate(function: Callable[[K], V]) -> Callable[[K], V]:
        cache = LRUCache[K, tuple[V, int]](budget, getsizeof=itemgetter(1))

        @cached(cache, key=lambda argument: argument, lock=threading.Lock())
        def with_size(argument: K) -> tuple[V, int]:
            return function(argument), min(budget, size_of(argument))

        return wraps(function)(lambda argument: with_size(argument)[0])

    return decorate


def pooled(budget: int) -> Callable[[Callable[[K], V]], Callable[[K], V]]:
    """For a function in a hot path, whose result is about as large as its argument.

    A hit costs one dict lookup, since no order of use is kept. A full pool starts afresh.
    """

    def decorate(function: Callable[[K], V]) -> Callable[[K], V]:
        return _Pool(function, budget).__getitem__

    return decorate


class _Pool(dict[K, V]):
    def __init__(self, function: Callable[[K], V], budget: int) -> None:
        self._function, self._budget, self._used = function, budget, 0

    def __missing__(self, argument: K) -> V:
        result, size = self._function(argument), _ENTRY + 2 * len(repr(argument))
        if self._used + size > self._budget:
            self.clear()
            self._used = 0
        self[argument] = result
        self._used += size
        return result
