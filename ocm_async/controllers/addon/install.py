"""Keep an add-on on the clusters that its placements choose, and on no others."""

from collections.abc import Callable, Iterable, Sequence, Set

import anyio

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.cluster import ManagedCluster
from ocm_async.apis.record import Key, UnreadableError
from ocm_async.controllers.addon import placements
from ocm_async.controllers.addon.annotations import addon_annotations, synced
from ocm_async.controllers.addon.brake import Threshold
from ocm_async.controllers.addon.owner import BLOCK_DELETION, reference_to
from ocm_async.controllers.addon.placements import DECISIONS, PLACEMENTS, installs
from ocm_async.controllers.addon.progress import Progress
from ocm_async.controllers.addon.sources import (
    ADDONS,
    CLUSTERS,
    DEFINITIONS,
    changes_in,
    definition_of,
)
from ocm_async.controllers.addon.uninstall import Uninstaller
from ocm_async.runtime.background import Background
from ocm_async.runtime.context import Context
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.intents import Absent, Intent, Present, Terminal
from ocm_async.runtime.pacing import paced
from ocm_async.runtime.rights import may
from ocm_async.runtime.watches import Caches, Watch

_CLUSTERS_NAMED = 5
_REMOVALS_AT_ONCE = 100


def new_addon(
    definition: ClusterManagementAddOn, cluster: ManagedCluster, owner_version: str, version: str
) -> ManagedClusterAddOn:
    """It is born with its annotations, so that a hosted add-on is never seen as anything else."""
    owners = (reference_to(definition, owner_version),)
    bare = ManagedClusterAddOn(namespace=cluster.name, name=definition.name, owners=owners)
    return synced(bare, addon_annotations(cluster), version)


class Installer:
    def __init__(self, uninstaller: Uninstaller, new_progress: Callable[[], Progress]) -> None:
        self._uninstaller = uninstaller
        self._new_progress = new_progress
        self._progress: dict[Key, Progress] = {}

    async def reconcile(self, ctx: Context) -> None:
        definition = ctx.cached(DEFINITIONS).get(ctx.key)
        if definition is None or not installs(definition):
            ctx.note("it is not a managed add-on that is installed by placement")
            self._progress.pop(ctx.key, None)
            await self._uninstaller.stand_down(definition, ctx)
            return
        progress = self._progress.setdefault(ctx.key, self._new_progress())
        try:
            await self._pass(definition, progress, ctx)
        finally:
            if (seconds := progress.next_pass()) is not None:
                ctx.requeue_after(seconds)

    async def _pass(
        self, definition: ClusterManagementAddOn, progress: Progress, ctx: Context
    ) -> None:
        wanted, unreadable = placements.cached_wanted(definition, ctx)
        found = ctx.cached(ADDONS).named(definition.name)
        # A terminating or unreadable add-on holds its name, and is neither created nor deleted.
        taken = {addon.namespace for addon in found.readable}
        taken |= {addon.key.namespace for addon in found.unreadable}
        installed = [addon for addon in found.readable if not addon.deleting]
        missing = wanted - taken
        unwanted = set() if unreadable else {addon.namespace for addon in installed} - wanted
        progress.begin_pass(missing, unwanted)
        ctx.note(f"its placements choose {len(wanted)} clusters")

        creations, unknown = await _creations(definition, missing, progress, ctx)
        await _send(creations, progress, ctx)
        if unreadable:
            raise UnreadableError(unreadable[0])
        removals = await self._uninstaller.removals(definition, installed, wanted, progress, ctx)
        await _remove(removals, progress, ctx)
        if unknown:  # the arrival of a cluster wakes us
            more = len(unknown) - _CLUSTERS_NAMED
            names = ", ".join(unknown[:_CLUSTERS_NAMED]) + (f" and {more} more" if more > 0 else "")
            raise Terminal(f"cannot install on {names}: no readable ManagedCluster has that name")

    async def follow_term(self, background: Background) -> None:
        """A standby holds nothing, and what it saw as the leader goes stale."""
        background.started()
        try:
            await anyio.sleep_forever()
        finally:
            self._uninstaller.held.clear()
            for progress in self._progress.values():
                progress.interrupt()


async def _creations(
    definition: ClusterManagementAddOn, missing: Set[str], progress: Progress, ctx: Context
) -> tuple[list[Present[ManagedClusterAddOn]], list[str]]:
    """Also return the names that no cluster has."""
    owner_version = ctx.resource(ClusterManagementAddOn).api_version
    version = ctx.resource(ManagedClusterAddOn).version
    creations, unknown = [], []
    async for name in paced(sorted(missing)):
        cluster = ctx.cached(CLUSTERS).entry(Key("", name))
        if not isinstance(cluster, ManagedCluster):
            unknown.append(name)
        elif progress.may_try(name):
            addon = new_addon(definition, cluster, owner_version, version)
            reason = "a placement chooses its cluster"
            creations.append(Present(ADDONS, addon, reason, lambda existing, wanted: existing))
    return creations, unknown


async def _remove(addons: Sequence[ManagedClusterAddOn], progress: Progress, ctx: Context) -> None:
    """Thousands take minutes, in which someone may restore a Placement or switch to Manual."""
    reason = "no placement chooses its cluster"
    for start in range(0, len(addons), _REMOVALS_AT_ONCE):
        batch = [it for it in addons[start : start + _REMOVALS_AT_ONCE] if _is_unwanted(it, ctx)]
        await _send([Absent(ADDONS, addon, reason) for addon in batch], progress, ctx)


def _is_unwanted(addon: ManagedClusterAddOn, caches: Caches) -> bool:
    definition = definition_of(addon, caches)
    if definition is None or not installs(definition):
        return False
    return not placements.is_wanted(definition, addon.namespace, caches)


async def _send(
    intents: Iterable[Intent[ManagedClusterAddOn]], progress: Progress, ctx: Context
) -> None:
    for outcome in await ctx.converge_concurrently(intents):
        if outcome.change:
            progress.learn(outcome.change.target.namespace, outcome)


def _if_out_of_step(addon: ManagedClusterAddOn, caches: Caches) -> list[Key]:
    """A pass covers the whole fleet, so an add-on that comes or goes as it should starts none."""
    definition = definition_of(addon, caches)
    if definition is None or not installs(definition):
        return []
    if placements.is_wanted(definition, addon.namespace, caches):
        in_step = caches.cached(ADDONS).entry(addon.key) is not None
    else:
        in_step = addon.deleting
    return [] if in_step else [definition.key]


def controller(delay: float, threshold: Threshold | None, window: float) -> Controller:
    uninstaller = Uninstaller(threshold)
    installer = Installer(uninstaller, lambda: Progress(delay, window))
    return Controller(
        name="addon-install",
        primary=Watch(DEFINITIONS),
        watches=[
            Watch(
                ADDONS, _if_out_of_step, changes_in(lambda addon: addon.deleting), changes_only=True
            ),
            Watch(PLACEMENTS, placements.users_of_placement, changes_in(lambda placement: None)),
            Watch(DECISIONS, placements.users_of_decision),
            Watch(
                CLUSTERS, placements.wanted_on, changes_in(lambda cluster: None), changes_only=True
            ),
        ],
        reconcile=installer.reconcile,
        background=installer.follow_term,
        clusters=CLUSTERS,
        metrics=[uninstaller.held],
        needs=[may(ADDONS, "create", "delete"), may(DEFINITIONS, "patch"), BLOCK_DELETION],
    )
