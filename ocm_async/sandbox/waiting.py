"""Wait for a condition instead of sleeping."""

import inspect
import time
from collections.abc import Callable
from typing import Any

import anyio

from ocm_async.kube.errors import Failure


class NeverHappened(Failure):
    pass


async def eventually(
    probe: Callable[[], Any],
    what: str | Callable[[], str] = "a condition",
    seconds: float = 60,
) -> Any:
    """Call `probe` (plain or async) until it returns something true, and return that."""
    started = time.monotonic()
    while True:
        result = probe()
        if value := (await result if inspect.isawaitable(result) else result):
            return value
        waited = time.monotonic() - started
        if waited > seconds:
            raise NeverHappened(f"waited {seconds:g} s for {what() if callable(what) else what}")
        await anyio.sleep(min(0.002 + waited / 10, 0.2))
