"""Requeue a key as soon as the pause annotation that blocked its writes is removed."""

from collections.abc import Callable, Sequence
from typing import Any

import anyio
from anyio.abc import TaskGroup

from ocm_async.apis.base.record import Key
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.source import Source
from ocm_async.runtime.subject import Ref

# Each takes a connection. Past this many, the keys of further such objects are polled.
_MOST_WATCHES = 100
_POLL_PERIOD = 10.0
_SOON = 0.1  # seconds; not at once, in case it is the cache that has yet to see the pause

_Paused = tuple[Cluster, Ref]


class Pauses:
    """Tracks which paused objects each key waits for.

    A paused object that the controller's sources do not select gets a watch of its own meanwhile.
    """

    def __init__(self, tasks: TaskGroup, wake: Callable[[Key, float], None]) -> None:
        self._tasks = tasks
        self._wake = wake
        self._by_key: dict[Key, set[_Paused]] = {}
        self._keys: dict[_Paused, set[Key]] = {}
        self._watches: dict[_Paused, anyio.CancelScope] = {}

    def __len__(self) -> int:
        return len(self._by_key)

    def record(self, key: Key, paused_by: Sequence[_Paused]) -> None:
        """Record which paused objects blocked the key's latest reconcile, if any did."""
        if not paused_by and key not in self._by_key:
            return
        before, now = self._by_key.pop(key, set()), set(paused_by)
        if now:
            self._by_key[key] = now
        for paused in before - now:
            self._keys[paused].remove(key)
            if not self._keys[paused]:
                del self._keys[paused]
                if watch := self._watches.pop(paused, None):
                    watch.cancel()
        for paused in now:
            self._keys.setdefault(paused, set()).add(key)
            self._follow(paused, key)

    def changed(self, cluster: Cluster, source: Source[Any], old: Any, new: Any) -> None:
        if getattr(old, "paused", False) and not getattr(new, "paused", False):
            self._wake_all((cluster, Ref(source, old.key)))

    def _follow(self, paused: _Paused, key: Key) -> None:
        cluster, (source, object_key) = paused
        informer = cluster.informer(source)
        if informer and (found := informer.store.entry(object_key)):
            if not getattr(found, "paused", False):
                self._wake(key, _SOON)  # the pause ended while the key ran
        elif paused in self._watches:
            pass
        elif len(self._watches) < _MOST_WATCHES:
            self._watches[paused] = scope = anyio.CancelScope()
            self._tasks.start_soon(self._watch, paused, scope)
        else:
            self._wake(key, _POLL_PERIOD)

    async def _watch(self, paused: _Paused, scope: anyio.CancelScope) -> None:
        cluster, (source, key) = paused
        just_it = Source(source.kind, namespace=key.namespace, name=key.name)

        def look(*_: object) -> None:
            if key not in informer.store.paused:
                self._wake_all(paused)

        with scope, cluster.watching(just_it) as informer, informer.listening(look):
            await informer.synced.wait()
            look()
            await anyio.sleep_forever()

    def _wake_all(self, paused: _Paused) -> None:
        for key in self._keys.get(paused, ()):
            self._wake(key, 0.0)
