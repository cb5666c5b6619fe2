"""Turn the bytes of a watch stream into events."""

from collections.abc import AsyncIterable, Callable

import anyio

from ocm_async import clock
from ocm_async.kube import errors, wire
from ocm_async.kube.resource import Json

# Told the type of event, its object, and the size of its JSON in bytes.
OnEvent = Callable[[str, Json, int], None]

# Seconds between yields. Events cannot be counted instead, since one may wake a whole fleet.
_SLICE = 0.02


async def read_events(chunks: AsyncIterable[bytes], on_event: OnEvent, longest_line: int) -> None:
    """Deliver whole events only. A fragment at the end is dropped and reported."""
    pending = bytearray()
    async for chunk in chunks:
        *lines, rest = chunk.split(b"\n")
        if lines and pending:
            lines[0] = bytes(pending) + lines[0]
            pending.clear()
        pending += rest
        if len(pending) > longest_line:
            raise errors.Expired(410, f"a watch event is over {longest_line} bytes")
        yield_at = clock.monotonic() + _SLICE
        for line in lines:
            if line:
                on_event(*_parse(line), len(line))
            if clock.monotonic() > yield_at:
                await anyio.lowlevel.checkpoint()
                yield_at = clock.monotonic() + _SLICE
    if pending:
        raise errors.Unavailable("the watch ended in the middle of an event")


def _parse(line: bytes) -> tuple[str, Json]:
    match wire.load(line):
        case {"type": "ADDED" | "MODIFIED" | "DELETED" as kind, "object": body}:
            if wire.is_object(body):
                return kind, body
        case {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str()}} as body}:
            return "BOOKMARK", body
        case {"type": "ERROR", "object": dict(status)}:
            raise errors.from_status(status)
    # Resuming would meet the same line again, and skipping it could lose a change.
    raise errors.Expired(410, "the watch sent a line that is not an event")
