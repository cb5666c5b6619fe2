"""Keep one watch on this cluster's Deliveries while there is a route, and tell its health."""

from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import anyio
import structlog
from prometheus_client import Gauge

from ocm_async.apis.base.record import Key
from ocm_async.apis.delivery import Delivery
from ocm_async.apis.multicluster import Wrapper
from ocm_async.multicluster.agent.route import Route, route_sources, route_to_admin
from ocm_async.multicluster.marks import WHOLE_CLUSTER
from ocm_async.multicluster.payloads import local_wrappers
from ocm_async.multicluster.settings import Settings
from ocm_async.runtime import (
    Background,
    Caches,
    Cluster,
    Failure,
    Forbidden,
    Informer,
    Source,
    Watch,
)

log = structlog.get_logger()

# Seconds between looks at what sends no event: the kubeconfig file, and the state of the watch.
POLL_PERIOD = 1.0


@dataclass
class Session:
    """One connection to the admin cluster."""

    route: Route
    admin: Cluster
    deliveries: Informer[Delivery]
    behind: bool = True  # some keys were passed over, and are owed a reconcile
    _users: set[anyio.CancelScope] = field(default_factory=set)

    @property
    def in_step(self) -> bool:
        return self.deliveries.synced.is_set() and self.deliveries.problem is None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The block is cancelled if the session ends. The next session queues every key."""
        with anyio.CancelScope() as scope:
            self._users.add(scope)
            try:
                yield
            finally:
                self._users.discard(scope)

    def close(self) -> None:
        for user in self._users:
            user.cancel()

    def keys(self, kind: type[Wrapper]) -> list[Key]:
        found = self.deliveries.store.all().readable
        return [key for delivery in found for key in _if_of(kind, delivery)]


class _Agent(NamedTuple):
    controller: str
    kind: type[Wrapper]
    background: Background


class Link:
    """The controllers of both kinds run it. The first holds the connection, and serves both."""

    def __init__(self, settings: Settings) -> None:
        self.session: Session | None = None
        self.problem: str | None = None
        self._settings = settings
        self._agents: list[_Agent] = []
        self._holding = anyio.Lock()
        self._woken: anyio.Event | None = None
        self.gauges = self._up, self._expiry, self._lifetime = [
            Gauge(f"ocm_async_admin_{name}", text, ["controller"], registry=None)
            for name, text in (
                ("link_up", "1 while an agent follows the admin cluster, 0 while it cannot."),
                ("credential_expiry_timestamp_seconds", "When an agent's credential ends."),
                ("credential_lifetime_seconds", "How long that credential lasts in all."),
            )
        ]

    async def run(self, controller: str, kind: type[Wrapper], background: Background) -> None:
        self._agents.append(agent := _Agent(controller, kind, background))
        self._wake()
        try:
            async with self._holding:
                await self._hold(background)
        finally:
            self._agents.remove(agent)
            self._clear_gauges(agent)

    async def _hold(self, background: Background) -> None:
        with ExitStack() as stack:
            for source in route_sources(self._settings):
                informer = stack.enter_context(background.cluster.watching(source))
                stack.enter_context(informer.listening(lambda old, new: self._wake()))
            while True:
                if route := await self._route(background):
                    await self._follow(route, background)
                else:
                    await self._pause()

    async def _route(self, background: Background) -> Route | None:
        self._woken = anyio.Event()
        try:
            route = await route_to_admin(self._settings, background.cluster)
        except Failure as error:
            self._show(str(error), None)
            return None
        if route is None:
            self._show(None, None)
        return route

    async def _follow(self, route: Route, background: Background) -> None:
        """Returns when the route changes, or another controller joins."""
        log.info("connecting", admin=route.connection.server, cluster=route.name)
        agents, source = list(self._agents), Source(Delivery, namespace=route.namespace)
        async with background.connect(route.connection) as admin, AsyncExitStack() as stack:
            for _, kind, each in agents:
                watch = Watch(source, partial(_if_of, kind), _needs_an_answer)
                deliveries = await stack.enter_async_context(each.following(admin, watch))
            self.session = session = Session(route, admin, deliveries)
            try:
                while agents == self._agents and await self._route(background) == route:
                    self._look_at(session)
                    await self._pause(None if deliveries.synced.is_set() else deliveries.synced)
            finally:
                self.session = None
                session.close()

    def _look_at(self, session: Session) -> None:
        if problem := session.deliveries.problem:
            session.behind = True
            hint = f"; check that this cluster has joined as {session.route.name}"
            self._show(f"{problem}{hint * isinstance(problem, Forbidden)}", session.route)
        elif session.in_step:
            self._show(None, session.route)
            if session.behind:
                session.behind = False
                self._agents[0].background.enqueue(WHOLE_CLUSTER)
                for _, kind, background in self._agents:
                    # A controller that is still listing them enqueues the rest when it starts.
                    informer = background.cluster.informer(local_wrappers(kind))
                    local = informer.store.entries() if informer else ()
                    for key in (*session.keys(kind), *(each.key for each in local)):
                        background.enqueue(key)

    def _show(self, problem: str | None, route: Route | None) -> None:
        """With neither, this is not a managed cluster."""
        if problem and problem != self.problem:
            log.warning("admin link is down", error=problem)
        elif self.problem and route and not problem:
            log.info("admin link is up again")
        self.problem = problem
        for agent in self._agents:
            agent.background.problem = problem and f"admin link: {problem}"
            agent.background.started()
            self._clear_gauges(agent)
            if problem or route:
                self._up.labels(agent.controller).set(problem is None)
            if route and route.validity:
                self._expiry.labels(agent.controller).set(route.validity.end.timestamp())
                self._lifetime.labels(agent.controller).set(route.validity.seconds)

    def _clear_gauges(self, agent: _Agent) -> None:
        for gauge in self.gauges:
            with suppress(KeyError):
                gauge.remove(agent.controller)

    def _wake(self) -> None:
        if self._woken:
            self._woken.set()

    async def _pause(self, until: anyio.Event | None = None) -> None:
        with anyio.move_on_after(POLL_PERIOD):
            await (until or self._woken or anyio.Event()).wait()


def _if_of(kind: type[Wrapper], delivery: Delivery, caches: Caches | None = None) -> list[Key]:
    return [delivery.source.key] if delivery.source.kind == kind.resource.kind else []


def _needs_an_answer(old: Delivery | None, new: Delivery | None) -> bool:
    """Not our own answer: one that is worded anew for each failure would defeat the backoff."""
    return old is None or new is None or new.answer is None or old.generation != new.generation
