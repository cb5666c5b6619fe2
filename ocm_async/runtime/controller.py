"""How a controller is declared: what it watches, what it may write, and its reconcile."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client.registry import Collector

from ocm_async.apis.base.record import Key
from ocm_async.kube.discovery import CRDS
from ocm_async.runtime.background import Background
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.cache.store import Index
from ocm_async.runtime.context import Context
from ocm_async.runtime.other_manager import OtherManager
from ocm_async.runtime.rights import Right, may
from ocm_async.runtime.source import Source
from ocm_async.runtime.state import StateGauge
from ocm_async.runtime.subject import Ref, Subject
from ocm_async.runtime.watches import Watch


@dataclass(frozen=True, kw_only=True, eq=False)
class Controller:
    """A reconcile function, and all that the runtime must know to run it.

    The runtime calls `reconcile` only while this replica leads and every watched source has synced.
    It calls it for every key on becoming the leader and at each resync, and whenever a watch leads
    to a key. Changes that come together cause one call, and a key never runs twice at once.

    If `reconcile` raises or one of its intents fails, the key is retried with backoff, unless the
    error is `Terminal`. A `Conflict` is retried too, but counts as no failure. So `reconcile` must
    be safe to repeat, and to cancel at any `await`.
    """

    name: str
    # The objects that the keys are about. They need not exist any more.
    primary: Watch[Any]
    reconcile: Callable[[Context], Awaitable[None]]
    # Everything else that the reconcile reads from the cache.
    watches: Sequence[Watch[Any]] = ()
    # Indexes of large sources. They are built ahead, so that no first `lookup` stalls the loop.
    indexes: Sequence[tuple[Source[Any], Index[Any]]] = ()
    # RBAC permissions beyond reading the watched sources, each made by `may`.
    needs: Sequence[Sequence[Right]] = ()
    # For keys that stand for a cluster or an add-on. By default a key is just its primary object's.
    subject: Callable[[Key], Subject] | None = None
    # Runs beside the workers, for watches that come and go. It must call `started`.
    background: Callable[[Background], Awaitable[None]] | None = None
    # Collectors are made with `registry=None`; the supervisor registers them.
    metrics: Sequence[Collector | StateGauge[Any]] = ()
    resync_period: float | None = None  # seconds, if shorter than the operator's
    # For a reconcile that waits on servers that may hang: each running key gets its own worker.
    worker_per_key: bool = False
    # A reconcile that succeeds leaves nothing for the next, so its own writes need not wake it.
    single_pass: bool = False
    # While that manager is running, this controller keeps its caches but reconciles nothing.
    stands_by_for: OtherManager | None = None
    # This controller can run beside that manager, and logs a warning if it does.
    warns_of: OtherManager | None = None

    # Controllers that share this function are steps of one reconcile, with one queue. The runtime
    # calls it with the names of those that were chosen, and runs the controller that it returns.
    combine: "Callable[[Sequence[str]], Controller] | None" = None
    # Those names, in such a combined controller. Its reconcile passes each to `Context.step`.
    steps: Sequence[str] = ()

    @property
    def names(self) -> Sequence[str]:
        return self.steps or (self.name,)

    def subject_of(self, key: Key) -> Subject:
        return self.subject(key) if self.subject else Subject(Ref(self.primary.source, key))

    @property
    def sources(self) -> list[Source[Any]]:
        watched = [watch.source for watch in (self.primary, *self.watches)]
        of_manager = self.stands_by_for.sources if self.stands_by_for else ()
        return list(dict.fromkeys([*watched, *of_manager]))

    @property
    def rights(self) -> list[Right]:
        rights = [right for group in self.needs for right in group]
        rights += self.warns_of.rights_to_check if self.warns_of else []
        rights += self.stands_by_for.rights_to_watch if self.stands_by_for else []
        for source in self.sources:
            rights += may(source, "get", "list", "watch")
            if (resource := source.kind.resource).other_versions:
                rights += may(CRDS, "get", name=str(resource), optional=True)
        return sorted(set(rights))


def combined(controllers: Sequence[Controller]) -> list[Controller]:
    """Replace the steps of each shared reconcile by one controller."""
    groups: dict[object, list[Controller]] = {}
    for controller in controllers:
        groups.setdefault(controller.combine or controller, []).append(controller)
    return [
        first.combine([it.name for it in (first, *rest)]) if first.combine else first
        for first, *rest in groups.values()
    ]


async def warnings_for(controllers: Sequence[Controller], cluster: Cluster) -> list[str]:
    """Return a warning for each other manager that these controllers would run beside."""
    managers = dict.fromkeys(each.warns_of for each in controllers if each.warns_of)
    return [warning for manager in managers if (warning := await manager.warning(cluster))]
