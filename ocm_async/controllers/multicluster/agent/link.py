"""Keep a session with the admin cluster for as long as there is a route, and tell its health."""

from contextlib import ExitStack, suppress
from typing import Any

import anyio
import structlog
from prometheus_client import Gauge

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import Namespace
from ocm_async.apis.multicluster import Wrapper
from ocm_async.controllers.multicluster.agent.session import Session, open_session
from ocm_async.controllers.multicluster.identity import Route, route_sources, route_to_admin
from ocm_async.controllers.multicluster.scope import NAMESPACES
from ocm_async.controllers.multicluster.settings import Settings
from ocm_async.runtime import Background, Caches, Failure, Source
from ocm_async.text import abridged

log = structlog.get_logger()

# Seconds between looks at what sends no event: the kubeconfig file, and the state of the watches.
POLL_PERIOD = 1.0


def health_gauge() -> Gauge:
    text = "1 while an agent follows the admin cluster, 0 while it cannot; absent if it is off."
    return Gauge("ocm_async_admin_link_up", text, ["controller"], registry=None)


class Link:
    def __init__(self, controller: str, kind: type[Wrapper], settings: Settings, up: Gauge) -> None:
        self.session: Session | None = None
        self.problem: str | None = None
        self._controller = controller
        self._kind = kind
        self._settings = settings
        self._up = up
        self._woken: anyio.Event | None = None

    async def run(self, background: Background) -> None:
        with ExitStack() as stack:
            stack.callback(self._show_off, background)
            sources: list[Source[Any]] = [NAMESPACES, *route_sources(self._settings)]
            for source in sources:
                informer = stack.enter_context(background.cluster.watching(source))
                stack.enter_context(informer.listening(lambda old, new: self._wake()))
            while True:
                if route := await self._route(background):
                    await self._hold(route, background)
                else:
                    background.started()
                    await self._pause()

    def keys_in(self, namespace: Namespace, caches: Caches) -> list[Key]:
        return self.session.keys_in(namespace.name) if self.session else []

    async def _route(self, background: Background) -> Route | None:
        self._woken = anyio.Event()
        try:
            route = await route_to_admin(self._settings, background.cluster)
        except Failure as error:
            self._show(str(error), background)
            return None
        if route is None:
            self._show_off(background)
        return route

    async def _hold(self, route: Route, background: Background) -> None:
        """Returns when the route changes."""
        server = route.connection.server
        log.info("connecting", controller=self._controller, admin=server, cluster=route.name)
        scope = self._settings.scope()
        async with open_session(self._kind, scope, route, background, self._wake) as session:
            self.session = session
            try:
                while await self._route(background) == route:
                    await session.adjust()
                    problems = session.problems()
                    if problems or not session.is_listing():
                        self._show(abridged(problems, "; ") or None, background)
                    if not session.is_listing():
                        background.started()
                    await self._pause()
            finally:
                self.session = None

    def _show(self, problem: str | None, background: Background) -> None:
        if problem and problem != self.problem:
            log.warning("admin link is down", controller=self._controller, error=problem)
        elif self.problem and not problem:
            log.info("admin link is up again", controller=self._controller)
        self.problem = problem
        background.problem = problem and f"admin link: {problem}"
        self._up.labels(self._controller).set(problem is None)

    def _show_off(self, background: Background) -> None:
        self.problem = background.problem = None
        with suppress(KeyError):
            self._up.remove(self._controller)

    def _wake(self) -> None:
        if self._woken:
            self._woken.set()

    async def _pause(self) -> None:
        with anyio.move_on_after(POLL_PERIOD):
            await (self._woken or anyio.Event()).wait()
