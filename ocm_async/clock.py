"""The one source of time and chance, so that a simulation can replace both and replay a run.

ruff bans the direct calls. Sleeps and deadlines follow the event loop, which the simulation
replaces along with the clock.
"""

import random
import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import NamedTuple

import anyio


class Clock(NamedTuple):
    wall: Callable[[], float]
    monotonic: Callable[[], float]
    chance: random.Random


_SYSTEM = Clock(time.time, time.monotonic, random.SystemRandom())
# Tasks inherit it, so simulated replicas can each have their own.
current = ContextVar("clock", default=_SYSTEM)


def wall() -> float:
    """Seconds since 1970, for times that are stored or compared with another machine's."""
    return current.get().wall()


def now() -> datetime:
    return datetime.fromtimestamp(wall(), UTC)


def monotonic() -> float:
    """Seconds from an arbitrary start, for durations within this process."""
    return current.get().monotonic()


async def sleep(seconds: float) -> None:
    await anyio.sleep(seconds)


def uniform(least: float, most: float) -> float:
    return current.get().chance.uniform(least, most)


def random_hex(digits: int) -> str:
    return f"{current.get().chance.getrandbits(4 * digits):0{digits}x}"
