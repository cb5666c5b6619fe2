"""The sources that several add-on controllers read, and the ways from one to another."""

from collections.abc import Callable

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.cluster import ManagedCluster
from ocm_async.apis.record import Key, R
from ocm_async.runtime.context import Context
from ocm_async.runtime.source import Source
from ocm_async.runtime.watches import Caches

ADDONS = Source(ManagedClusterAddOn)
DEFINITIONS = Source(ClusterManagementAddOn)
CLUSTERS = Source(ManagedCluster)

_RECHECK = 5.0  # seconds


def definition_of(addon: ManagedClusterAddOn, caches: Caches) -> ClusterManagementAddOn | None:
    """An unreadable definition gives None too, and wakes its keys when it is mended."""
    found = caches.cached(DEFINITIONS).entry(Key("", addon.name))
    return found if isinstance(found, ClusterManagementAddOn) else None


def instances_of(definition: ClusterManagementAddOn, caches: Caches) -> list[Key]:
    return [addon.key for addon in caches.cached(ADDONS).named(definition.name).readable]


def changes_in(view: Callable[[R], object]) -> Callable[[R | None, R | None], bool]:
    """A watch's `when`: the object came, went or was replaced, or this view of it differs."""

    def changed(old: R | None, new: R | None) -> bool:
        return old is None or new is None or old.uid != new.uid or view(old) != view(new)

    return changed


def wait_for_watch(ctx: Context, what: str) -> None:
    """The server contradicts the cache. If the change is undone, our watch may never tell."""
    ctx.note(f"{what} has just changed")
    ctx.requeue_after(_RECHECK)
