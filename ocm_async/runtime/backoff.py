"""How long to wait after a failure."""

from ocm_async import clock

SHORTEST = 0.005
_JITTER = 0.2


def next_delay(previous: float, *, at_least: float = 0.0, cap: float) -> float:
    """Double the previous delay up to `cap`. A wait that the server asked for beats the cap."""
    return max(min(max(SHORTEST, previous * 2), cap), at_least)


def jittered(seconds: float) -> float:
    """Never shorter, so that a server's Retry-After still holds."""
    return seconds * (1 + clock.uniform(0, _JITTER))
