"""Wait for a condition instead of sleeping."""

import inspect
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from ocm_async.kube.errors import Failure

T = TypeVar("T")


class NeverHappened(Failure):
    pass


async def eventually(
    probe: Callable[[], Awaitable[T | None] | T | None],
    what: str | Callable[[], str] = "a condition",
    seconds: float = 60,
) -> T:
    """Call `probe` until it returns something true, and return that."""
    started = time.monotonic()
    while True:
        result = probe()
        if value := (await result if inspect.isawaitable(result) else result):
            return value
        waited = time.monotonic() - started
        if waited > seconds:
            raise NeverHappened(f"waited {seconds:g} s for {what() if callable(what) else what}")
        await anyio.sleep(min(0.002 + waited / 10, 0.2))
