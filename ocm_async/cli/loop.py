"""Run a command's coroutine, and stop it in good order on SIGTERM or Ctrl-C."""

import gc
import resource
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import anyio

T = TypeVar("T")

# The caches hold many long-lived records and no cycles, so full collections are made rare. The
# young ones stay small, since each stalls the event loop.
_COLLECTION_THRESHOLDS = (5_000, 5, 100)


def run_until_signal(main: Callable[[], Awaitable[T]]) -> T | None:
    """Returns None if a signal stopped it."""

    async def guarded() -> T | None:
        result = None
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            async with anyio.create_task_group() as tasks:

                async def stop_on_signal() -> None:
                    await anext(signals)
                    tasks.cancel_scope.cancel()

                tasks.start_soon(stop_on_signal)
                result = await main()
                tasks.cancel_scope.cancel()
        return result

    # Each watch and each hub check holds a socket, and a container's soft limit can be 1,024.
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    return anyio.run(guarded, backend_options={"use_uvloop": True})
