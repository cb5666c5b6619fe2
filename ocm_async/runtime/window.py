"""Keep as many writes in flight as the API server can work on, and no more.

Past that number, writes only queue up inside the server. Nothing gets done sooner, and every other
request waits behind them: the agents', and our own urgent ones. Here they can wait in a fair order.
"""

import asyncio
import heapq
import itertools
import statistics
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ocm_async import clock
from ocm_async.apis.base.record import Key
from ocm_async.runtime.rounds import Rounds

T = TypeVar("T")

SMALLEST = 4  # writes in flight
_SAMPLES = 24  # latencies for one judgement
_OUTLIERS = 2  # the slowest of them
_TOLERATED = 1.5  # times the latency of the smallest window
_GROWTH = 1.25
_JUDGEMENTS_PER_BASELINE = 500
_LEAST_PATIENCE, _MOST_PATIENCE = 0.25, 1.0  # seconds


class WindowSize:
    """Grows while that leaves the latency near what it is at the smallest size. It is pure.

    Only that comparison tells a queue of our own making from a server that is slow or far away.
    """

    def __init__(self, largest: int) -> None:
        self.value: float = SMALLEST
        self.baseline = 0.0  # seconds
        self._largest = largest
        self._latencies: list[float] = []
        self._judgements = 0

    @property
    def patience(self) -> float:
        """Seconds after which a write counts as hanging."""
        return min(_MOST_PATIENCE, max(_LEAST_PATIENCE, 4 * self.baseline))

    def observe(self, seconds: float) -> None:
        """Take the latency of a write that ended while the window was well filled."""
        self._latencies.append(seconds)
        if len(self._latencies) < max(_SAMPLES, self.value):
            return
        latency, self._latencies = statistics.fmean(sorted(self._latencies)[:-_OUTLIERS]), []
        if self.value == SMALLEST:
            self.baseline, self._judgements = latency, 0
        self._judgements += 1
        if self._judgements > _JUDGEMENTS_PER_BASELINE:  # the server may have become faster
            self.value = SMALLEST
        elif latency <= self.baseline * _TOLERATED:
            self.value = min(self._largest, self.value * _GROWTH)
        else:
            self.value = max(SMALLEST, self.value / _GROWTH**2)


class Window:
    """Runs writes in the order of `Rounds`, by their objects' names.

    A write that hangs, as behind a broken webhook, gives up its place. For as long as it lasts,
    its namespace's writes take none, so they cannot hold up the others.
    """

    def __init__(self, largest: int) -> None:
        self.size = WindowSize(largest)
        self._in_flight: set[object] = set()
        self._overdue: dict[object, str] = {}  # with their namespaces
        self._waiting: list[tuple[int, int, Key, asyncio.Future[None]]] = []
        self._rounds = Rounds()
        self._arrivals = itertools.count()

    async def run(self, key: Key, write: Callable[[], Awaitable[T]]) -> T:
        loop = asyncio.get_running_loop()
        place: asyncio.Future[None] = loop.create_future()
        turn = self._rounds.join(_turn_of(key)), next(self._arrivals)
        heapq.heappush(self._waiting, (*turn, key, place))
        self._fill()
        timer = None
        try:
            await place
            started = clock.monotonic()
            timer = loop.call_later(self.size.patience, self._give_up, place, key.namespace)
            result = await write()
            if 2 * len(self._in_flight) > self.size.value:
                self.size.observe(clock.monotonic() - started)
            return result
        finally:
            if timer:
                timer.cancel()
            self._overdue.pop(place, None)
            self._in_flight.discard(place)
            self._fill()

    def _give_up(self, place: object, namespace: str) -> None:
        self._overdue[place] = namespace
        self._in_flight.discard(place)
        self._fill()

    def _fill(self) -> None:
        while self._waiting and len(self._in_flight) + 1 <= self.size.value:
            joined, _, key, place = heapq.heappop(self._waiting)
            self._rounds.leave(_turn_of(key), joined)
            if not place.cancelled():
                place.set_result(None)
                # Else each write that hangs first blocks a place. In simulation, one slow namespace
                # then delays another's change by up to 5 s, instead of 30 ms.
                if key.namespace not in self._overdue.values():
                    self._in_flight.add(place)


def _turn_of(key: Key) -> str:
    """A CMA has the name of its MCAs, but must not use up their turn."""
    return key.name if key.namespace else f"/{key.name}"
