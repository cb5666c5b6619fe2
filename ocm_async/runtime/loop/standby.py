"""Keep a controller from working while another manager does its job."""

from collections.abc import Callable, Coroutine, Iterable
from contextlib import ExitStack
from typing import Any

import anyio
import structlog

from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.other_manager import Detector, OtherManager
from ocm_async.runtime.source import Source

log = structlog.get_logger()


class Standby:
    """Stops one controller's workers while an `OtherManager` is running, even on the leader.

    Make it once the controller's caches have synced.
    """

    def __init__(self, controller: str, manager: OtherManager, cluster: Cluster) -> None:
        self.reason: str | None = None
        self._controller = controller
        self._manager = manager
        self._cluster = cluster
        self._detector = Detector(manager, cluster)
        self._changed = anyio.Event()
        self._waiting = anyio.CancelScope()  # for the end of the manager's Lease
        self._check()

    async def follow(self, sources: Iterable[Source[Any]]) -> None:
        """Keep `reason` current. `sources` are those of the manager that this cluster serves."""
        with ExitStack() as stack:
            for source in sources:
                informer = stack.enter_context(self._cluster.watching(source))
                stack.enter_context(informer.listening(self._on_change))
            while True:
                self._check()
                with anyio.move_on_after(self._detector.next_expiry()) as self._waiting:
                    await anyio.sleep_forever()

    async def while_alone(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run `work` whenever the other manager is away, and cancel it when that one is back."""
        while True:
            while self.reason:
                await self._changed.wait()
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(work)
                while not self.reason:
                    await self._changed.wait()
                tasks.cancel_scope.cancel()

    def _on_change(self, *_: object) -> None:
        self._check()
        self._waiting.cancel()

    def _check(self) -> None:
        if (reason := self._detector.evidence()) == self.reason:
            return
        if reason:
            log.warning("standing by", controller=self._controller, reason=reason)
        else:
            log.info("taking over", controller=self._controller)
        self.reason = reason
        self._changed.set()
        self._changed = anyio.Event()
