"""Keep a controller from working while another manager does its job."""

from collections.abc import Callable, Coroutine
from contextlib import ExitStack

import anyio
import structlog

from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.other_manager import Lookout, OtherManager

log = structlog.get_logger()

_POLL_PERIOD = 1.0  # seconds; a Lease runs out with no event


class Standby:
    """Made once the controller's caches have synced. It outlasts a term, as they do."""

    def __init__(self, controller: str, manager: OtherManager, cluster: Cluster) -> None:
        self.reason: str | None = None
        self._controller = controller
        self._manager = manager
        self._cluster = cluster
        self._lookout = Lookout(manager, cluster)
        self._changed = anyio.Event()
        self._look()

    async def follow(self) -> None:
        with ExitStack() as stack:
            for source in self._manager.sources:
                informer = stack.enter_context(self._cluster.watching(source))
                stack.enter_context(informer.listening(self._look))
            while True:
                await anyio.sleep(_POLL_PERIOD)
                self._look()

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

    def _look(self, *_: object) -> None:
        if (reason := self._lookout.sign()) == self.reason:
            return
        if reason:
            log.warning("standing by", controller=self._controller, reason=reason)
        else:
            log.info("taking over", controller=self._controller)
        self.reason = reason
        self._changed.set()
        self._changed = anyio.Event()
