"""An adaptive limit on concurrent writes, like TCP's congestion window.

Writes beyond what the API server can work on only queue up inside it. Nothing gets done sooner, and
every other request waits behind them, the agents' too. Here they can wait in a fair order.
"""

import asyncio
import heapq
import itertools
import statistics
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ocm_async import clock
from ocm_async.apis.base.record import Key
from ocm_async.runtime.rounds import Priority, RoundRobin, running

T = TypeVar("T")

SMALLEST = 4  # writes in flight
_SAMPLES = 24  # latencies for one adjustment
_OUTLIERS = 2  # the slowest of them
_TOLERATED = 1.5  # times the latency of the smallest window
_GROWTH = 1.25
_ADJUSTMENTS_PER_BASELINE = 500
_SHORTEST_HANG, _LONGEST_HANG = 0.25, 1.0  # seconds
_EMERGENCIES_IN_A_ROW = 8  # then another write goes, so that a large rollback starves nobody


class WindowSize:
    """How many writes may be in flight.

    It grows while latency stays near what it is at the smallest size. Only that comparison tells a
    queue of our own making from a server that is slow or far away.
    """

    def __init__(self, largest: int) -> None:
        self.value: float = SMALLEST
        self.baseline = 0.0  # seconds
        self._largest = largest
        self._latencies: list[float] = []
        self._adjustments = 0

    @property
    def hang_timeout(self) -> float:
        """Seconds after which a write counts as hanging."""
        return min(_LONGEST_HANG, max(_SHORTEST_HANG, 4 * self.baseline))

    def observe(self, seconds: float) -> None:
        """Take the latency of a write that ended while the window was well filled."""
        self._latencies.append(seconds)
        if len(self._latencies) < max(_SAMPLES, self.value):
            return
        latency, self._latencies = statistics.fmean(sorted(self._latencies)[:-_OUTLIERS]), []
        if self.value == SMALLEST:
            self.baseline, self._adjustments = latency, 0
        self._adjustments += 1
        if self._adjustments > _ADJUSTMENTS_PER_BASELINE:  # the server may have become faster
            self.value = SMALLEST
        elif latency <= self.baseline * _TOLERATED:
            self.value = min(self._largest, self.value * _GROWTH)
        else:
            self.value = max(SMALLEST, self.value / _GROWTH**2)


class WriteWindow:
    """Limits the writes in flight to one API server. Those that wait go round-robin by name.

    An emergency passes them. Among emergencies, the reconcile that began first goes first, so the
    first cluster's rollback is complete before the next clusters' have all been begun.

    A write that hangs, as behind a broken webhook, gives up its slot. For as long as it lasts, its
    namespace's writes take none, so they cannot hold up the others.
    """

    def __init__(self, largest: int) -> None:
        self.size = WindowSize(largest)
        self._in_flight: set[object] = set()
        self._hanging: dict[object, str] = {}  # with their namespaces
        self._waiting: list[tuple[int, int, str, Key, asyncio.Future[None]]] = []
        self._emergencies: list[tuple[float, int, Key, asyncio.Future[None]]] = []
        self._emergencies_in_a_row = 0
        self._rounds = RoundRobin()
        self._arrivals = itertools.count()

    async def run(self, key: Key, write: Callable[[], Awaitable[T]]) -> T:
        loop = asyncio.get_running_loop()
        slot: asyncio.Future[None] = loop.create_future()
        arrival, name = next(self._arrivals), _round_robin_name(key)
        if (run := running.get()).priority is Priority.EMERGENCY:
            heapq.heappush(self._emergencies, (run.since, arrival, key, slot))
        else:
            heapq.heappush(self._waiting, (self._rounds.join(name), arrival, name, key, slot))
        self._fill()
        timer = None
        try:
            await slot
            started = clock.monotonic()
            timer = loop.call_later(self.size.hang_timeout, self._mark_hanging, slot, key.namespace)
            result = await write()
            if 2 * len(self._in_flight) > self.size.value:
                self.size.observe(clock.monotonic() - started)
            return result
        finally:
            if timer:
                timer.cancel()
            self._hanging.pop(slot, None)
            self._in_flight.discard(slot)
            self._fill()

    def _mark_hanging(self, slot: object, namespace: str) -> None:
        self._hanging[slot] = namespace
        self._in_flight.discard(slot)
        self._fill()

    def _fill(self) -> None:
        while (self._waiting or self._emergencies) and len(self._in_flight) + 1 <= self.size.value:
            key, slot = self._next()
            if not slot.cancelled():
                slot.set_result(None)
                # Else each write that hangs first blocks a slot. In simulation, one slow namespace
                # then delays another's change by up to 5 s, instead of 30 ms.
                if key.namespace not in self._hanging.values():
                    self._in_flight.add(slot)

    def _next(self) -> tuple[Key, asyncio.Future[None]]:
        others_turn = self._waiting and self._emergencies_in_a_row >= _EMERGENCIES_IN_A_ROW
        if self._emergencies and not others_turn:
            self._emergencies_in_a_row += 1
            return heapq.heappop(self._emergencies)[2:]
        self._emergencies_in_a_row = 0
        joined, _, name, key, slot = heapq.heappop(self._waiting)
        self._rounds.leave(name, joined)
        return key, slot


def _round_robin_name(key: Key) -> str:
    """An object with a name to itself waits for no round, but cannot starve the others either.

    A ClusterManagementAddOn gets one, since its add-ons share its name.
    """
    return key.name if key.namespace else f"/{key.name}"
