"""The part of a hub that a report has read, offered to the controllers' decisions as caches."""

import difflib
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from typing import Any

from ocm_async import clock
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Key, Object, R
from ocm_async.kube.errors import BadName, ConfigError, Refused
from ocm_async.kube.transport import Limits
from ocm_async.runtime import Cluster, Source, Store, paced
from ocm_async.runtime.metrics import Metrics
from ocm_async.runtime.process.supervisor import reach_cluster
from ocm_async.runtime.settings import ClusterSettings

_LARGEST_PAGE = 64 * 1024 * 1024  # bytes
_NEAREST = 3
_ALIKE = 0.5
_POLL_PERIOD = 0.02  # seconds


class Snapshot:
    """Each source shows what was read for it, which may be a narrow selection, or nothing.

    So a decision may be asked only about objects that were read. Nothing that is written may ever
    rest on one.
    """

    def __init__(self) -> None:
        self.stores: dict[Source[Any], Store[Any]] = {}

    def cached(self, source: Source[R]) -> Store[R]:
        return self.stores.setdefault(source, Store())

    def copy(self) -> "Snapshot":
        copied = Snapshot()
        for source, store in self.stores.items():
            for entry in store.entries():
                copied.cached(source).put(entry.key, entry)
        return copied

    async def read(self, hub: Cluster, source: Source[R], part: Source[R]) -> None:
        """Add `part` to what `source` shows. A kind that is not served has no objects."""
        if not await hub.serves(source.kind):
            return
        store, resource, selection = self.cached(source), hub.resource(part.kind), part.selection
        # To select across namespaces, etcd must be read whole, which the server's cache spares it.
        narrow = selection.namespace if resource.namespaced else selection.name
        async for page in hub.client.pages(resource, selection, may_lag=not narrow):
            async for body in paced(page.items):
                found = codec.decode(part.kind, body)
                kept = source.as_cached(found) if isinstance(found, Object) else found
                store.put(codec.key_of(body), kept)

    async def read_one(self, hub: Cluster, source: Source[R], key: Key) -> R | None:
        """The key may be any text, as typed or as found in a reference. It raises on doubt."""
        key = key if source.kind.resource.namespaced else Key("", key.name)
        if key.name and (key.namespace or not source.kind.resource.namespaced):
            with suppress(BadName):
                part = Source(source.kind, namespace=key.namespace, name=key.name)
                await self.read(hub, source, part)
        return self.cached(source).get(key)


class _ForReports(ClusterSettings):
    def limits(self) -> Limits:
        """The server's cache answers in one piece. Pages from etcd cost it far more."""
        return replace(super().limits(), page_bytes=_LARGEST_PAGE)


def reach_hub(settings: ClusterSettings) -> AbstractAsyncContextManager[Cluster]:
    return reach_cluster(_ForReports(**settings.model_dump()), Metrics())


async def require(hub: Cluster, *kinds: type[Object]) -> None:
    for kind in kinds:
        if not await hub.serves(kind):
            raise ConfigError(
                f"{hub.client.server} does not serve {kind.resource}, so it is no OCM hub; "
                "check --kubeconfig and --context, or name mccm/NAME or mcsecret/NAME"
            )


def unknown_name(what: str, name: str, known: Iterable[str]) -> ConfigError:
    """A misspelt name must not read as "nothing to do"."""
    names = set(known)
    nearest = difflib.get_close_matches(name[:253], names, _NEAREST, _ALIKE)
    nearest = nearest or difflib.get_close_matches(name[:253], names, _NEAREST, 0)
    hint = f"nearest: {', '.join(nearest)}" if nearest else "there is none"
    return ConfigError(f"no {what} is named {name[:253]!r}; {hint}")


async def until_listed(
    hub: Cluster, synced: Callable[[], bool], progress: Callable[[str], None], advice: str = ""
) -> None:
    """An informer would try for ever, which no command may."""
    while not synced():
        for informer in (it for it in hub.informers() if not it.synced.is_set()):
            silence = clock.monotonic() - informer.heard_at
            hopeless = isinstance(informer.problem, Refused)
            if informer.problem and (hopeless or silence > hub.client.limits.request_timeout):
                raise ConfigError(f"cannot list {informer.source}: {informer.problem}{advice}")
        progress(f"Reading the cluster: {sum(it.listed for it in hub.informers()):,} objects")
        await clock.sleep(_POLL_PERIOD)
