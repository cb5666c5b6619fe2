"""How long to wait: exponential backoff after a failure, and rate limits."""

from collections import OrderedDict
from collections.abc import Hashable

from ocm_async import clock

SHORTEST = 0.005
_JITTER = 0.2


def next_delay(previous: float, *, at_least: float = 0.0, cap: float) -> float:
    """Double the previous delay up to `cap`. A wait that the server asked for beats the cap."""
    return max(min(max(SHORTEST, previous * 2), cap), at_least)


def jittered(seconds: float) -> float:
    """Lengthen a delay by up to 20%. It never shortens one, so a Retry-After is respected."""
    return seconds * (1 + clock.uniform(0, _JITTER))


class RateLimit:
    """A token bucket for each key. It holds `burst` tokens, and gains `per_second` each second."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._period = 1 / per_second
        self._burst = burst
        self._full_at: OrderedDict[Hashable, float] = OrderedDict()  # least recently spent first

    def delay(self, key: Hashable, now: float) -> float:
        """Return the seconds until the key has a token, or 0 if it has one."""
        return max(0.0, self._full_at.get(key, now) - now - (self._burst - 1) * self._period)

    def spend(self, key: Hashable, now: float) -> None:
        self._full_at[key] = max(self._full_at.pop(key, now), now) + self._period
        while next(iter(self._full_at.values())) < now:
            self._full_at.popitem(last=False)
