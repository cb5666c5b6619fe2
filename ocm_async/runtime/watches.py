"""Turn changes of watched objects into the keys that a controller must reconcile."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol

import structlog

from ocm_async.apis.base.record import Key, Object, R, Unreadable, UnreadableError
from ocm_async.runtime.cache.store import Store
from ocm_async.runtime.source import Source

log = structlog.get_logger()


class Caches(Protocol):
    """Read access to the informer caches, which a `Context` and a `Cluster` both give."""

    def cached(self, source: Source[R]) -> Store[R]: ...


def own_key(changed: Object, caches: Caches) -> Iterable[Key]:
    return (changed.key,)


def no_keys(changed: Object, caches: Caches) -> Iterable[Key]:
    """Map a change to no key, for a source that is read but triggers no reconcile."""
    return ()


def changes_in(view: Callable[[R], object]) -> Callable[[R | None, R | None], bool]:
    """Make a `Watch.when` that accepts a creation, a deletion, a new UID or a change in `view`."""

    def changed(old: R | None, new: R | None) -> bool:
        return old is None or new is None or old.uid != new.uid or view(old) != view(new)

    return changed


@dataclass(frozen=True)
class Watch(Generic[R]):
    """A source that a controller reads, and the keys that a change in it makes run.

    Its functions are called for every event, between awaits, so they must be quick and pure.
    """

    source: Source[R]
    # Asked about the object both before and after a change.
    keys: Callable[[R, Caches], Iterable[Key]] = own_key
    # Whether a change from old to new matters. None is absence; at start-up, old is None.
    when: Callable[[R | None, R | None], bool] | None = None
    # Skip it at start-up and on a resync, where another watch leads to all of its keys.
    changes_only: bool = False
    # At start-up and on a resync, such objects go ahead of those that only need checking.
    # That is some 5 s sooner on a hub with 35,000 add-ons, at 0.14 ms of CPU for each check.
    urgent: Callable[[R], bool] | None = None

    def route(
        self, old: R | Unreadable | None, new: R | Unreadable | None, caches: Caches
    ) -> list[Key]:
        """Return the keys to reconcile for a change, each once."""
        return list(dict.fromkeys(self._keys_of(old, new, caches)))

    def _keys_of(
        self, old: R | Unreadable | None, new: R | Unreadable | None, caches: Caches
    ) -> Iterator[Key]:
        before = None if isinstance(old, Unreadable) else old
        after = None if isinstance(new, Unreadable) else new
        try:
            if before is None and after is None:
                # Nothing is known of the object but its key.
                unreadable: Any = new or old
                yield from (unreadable.key,) if self.keys is own_key else ()
            elif self.when is None or self.when(before, after):
                for state in (before, after):
                    yield from self.keys(state, caches) if state else ()
        except UnreadableError:
            pass  # its own watch reports it, and wakes its keys when it is fixed
        except Exception:
            log.exception("cannot route a change", source=str(self.source))
