"""Walk a long collection without holding up the event loop, which also renews the Lease."""

from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

import anyio

from ocm_async import clock

T = TypeVar("T")

_SLICE = 0.004  # seconds; every add-on may be walking its fleet, and their slices add up


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Other tasks run in between, so pass a copy of anything that they might change."""
    yield_at = clock.monotonic() + _SLICE
    for item in items:
        yield item
        if clock.monotonic() > yield_at:
            await anyio.lowlevel.checkpoint()
            yield_at = clock.monotonic() + _SLICE
