"""A (cluster, add-on) key: create that one MCA, or delete it once the CMA's key allows that."""

import time

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedCluster
from ocm_async.controllers.addon.hub import placements
from ocm_async.controllers.addon.hub.annotations import addon_annotations, synced
from ocm_async.controllers.addon.hub.install.brake import fingerprint
from ocm_async.controllers.addon.hub.install.state import Uninstalls
from ocm_async.controllers.addon.hub.owner import controlling_reference
from ocm_async.controllers.addon.hub.sources import ADDONS, CLUSTERS, CMAS
from ocm_async.runtime import Absent, Context, NamespaceTerminating, Present, Terminal

CHOSEN = "a placement chooses its cluster"
NOT_CHOSEN = "no placement chooses its cluster"

_RECOUNT_DELAY = 1.0  # seconds; a pass covers the fleet, so one serves many deletions
_NAMESPACE_RECHECK = 10.0  # seconds; no watch of ours sees a namespace come back


async def reconcile(ctx: Context) -> None:
    cma = ctx.cached(CMAS).get(Key("", ctx.key.name))
    addon = ctx.cached(ADDONS).get(ctx.key)
    if cma is None or not placements.installs(cma):
        ctx.note("it is not a managed add-on that is installed by placement")
    elif not placements.is_wanted(cma, ctx.key.namespace, ctx):
        await _uninstall(cma, addon, ctx)
    elif addon is None:
        await _install(cma, ctx)
    else:
        ctx.note(CHOSEN)


async def _install(cma: ClusterManagementAddOn, ctx: Context) -> None:
    name = ctx.key.namespace
    cluster = ctx.cached(CLUSTERS).entry(Key("", name))
    if not isinstance(cluster, ManagedCluster):  # its arrival wakes us
        raise Terminal(f"cannot install on {name}: no readable ManagedCluster has that name")
    owners = (controlling_reference(cma, ctx),)
    bare = ManagedClusterAddOn(namespace=name, name=cma.name, owners=owners)
    # It is born with its annotations, so that a hosted add-on is never seen as anything else.
    addon = synced(bare, addon_annotations(cluster))
    outcome = await ctx.converge(Present(ADDONS, addon, CHOSEN, lambda existing, _: existing))
    if isinstance(outcome.error, NamespaceTerminating):
        ctx.requeue_after(_NAMESPACE_RECHECK)


async def _uninstall(
    cma: ClusterManagementAddOn, addon: ManagedClusterAddOn | None, ctx: Context
) -> None:
    fleet = ctx.state_of(cma.key, Uninstalls) or Uninstalls()
    ctx.note(NOT_CHOSEN)
    if addon is None or addon.deleting:
        if fleet.due_at:
            ctx.enqueue(cma.key, after=_RECOUNT_DELAY)
    elif fingerprint(addon) in fleet.held:
        ctx.note(fleet.hold_message)
    elif fingerprint(addon) not in fleet.due_at:
        ctx.enqueue(cma.key)
    elif fingerprint(addon) in fleet.allowed:
        if fleet.is_confirmed(time.monotonic()) and (ctx.dry_run or not fleet.planned_only):
            await ctx.converge(Absent(ADDONS, addon, NOT_CHOSEN))
        else:
            ctx.enqueue(cma.key)
