"""How a controller is declared: what it watches, what it may write, and its reconcile."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client.registry import Collector

from ocm_async.kube.discovery import CRDS
from ocm_async.runtime.background import Background
from ocm_async.runtime.context import Context
from ocm_async.runtime.rights import Right, may
from ocm_async.runtime.source import Source
from ocm_async.runtime.watches import Watch


@dataclass(frozen=True, kw_only=True, eq=False)
class Controller:
    name: str
    # Every key is the key of an object of this source, which need not exist any more.
    # That object gets the controller's Events, and pausing it pauses the key.
    primary: Watch[Any]
    reconcile: Callable[[Context], Awaitable[None]]
    # Everything else that the reconcile reads from the cache.
    watches: Sequence[Watch[Any]] = ()
    # Rights beyond reading the watched sources, each made by `may`.
    needs: Sequence[Sequence[Right]] = ()
    # Set where a namespace stands for the cluster of that name, so that clusters can be paused.
    clusters: Source[Any] | None = None
    # Runs beside the workers, for watches that come and go. It must call `started`.
    background: Callable[[Background], Awaitable[None]] | None = None
    # Made with `registry=None`; the supervisor registers them.
    metrics: Sequence[Collector] = ()
    resync_period: float | None = None  # seconds, if shorter than the operator's
    # For a reconcile that waits on servers that may hang: each running key gets its own worker.
    worker_per_key: bool = False
    # A reconcile that succeeds leaves nothing for the next, so its own writes need not wake it.
    single_pass: bool = False

    @property
    def sources(self) -> list[Source[Any]]:
        watched = [watch.source for watch in (self.primary, *self.watches)]
        return list(dict.fromkeys([*watched, self.clusters] if self.clusters else watched))

    @property
    def rights(self) -> list[Right]:
        rights = [right for group in self.needs for right in group]
        for source in self.sources:
            rights += may(source, "get", "list", "watch")
            if (resource := source.kind.resource).other_versions:
                rights += may(CRDS, "get", name=str(resource), optional=True)
        return sorted(set(rights))
