"""The steps that deploying and the pre-delete hooks share."""

from collections.abc import Sequence
from dataclasses import replace

from ocm_async.addons.hub.sources import ADDONS
from ocm_async.addons.hub.works import WORKS
from ocm_async.addons.render.parsed import PRE_DELETE
from ocm_async.addons.render.works import amended
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.work import ManifestWork
from ocm_async.apis.work_spec import Orphaning
from ocm_async.runtime import Context, Edit, Outcome, Present, Update

_OLD_FINALIZERS = [
    f"cluster.open-cluster-management.io/{name}"
    for name in ("addon-pre-delete", "hosting-addon-pre-delete", "hosting-manifests-cleanup")
]


async def write_work(ctx: Context, wanted: ManifestWork, reason: str) -> Outcome[ManifestWork]:
    return await ctx.converge(Present(WORKS, wanted, reason, amended))


async def protect(ctx: Context, stored: ManifestWork, orphaning: Orphaning) -> ManifestWork:
    """Change what a work orphans, and nothing else of it."""
    before = replace(stored, spec={"deleteOption": stored.orphaning.delete_option()})
    after = replace(
        stored,
        spec={"deleteOption": orphaning.delete_option()},
        orphaning=orphaning,
        generation=stored.generation + 1,  # as the server will have it, which a plan goes on from
    )
    reason = "must leave these objects on the cluster"
    return (await ctx.converge(Update(WORKS, before, after, reason))).unwrap()


def with_finalizer(finalizers: Sequence[str], wanted: bool) -> tuple[str, ...]:
    """Those of OCM's early releases go with any change, and with ours when it is released."""
    if wanted and PRE_DELETE in finalizers:
        return tuple(finalizers)
    others = [it for it in finalizers if it != PRE_DELETE and it not in _OLD_FINALIZERS]
    return (*others, PRE_DELETE) if wanted else tuple(others)


async def add_finalizer(ctx: Context, addon: ManagedClusterAddOn) -> ManagedClusterAddOn:
    def edit(current: ManagedClusterAddOn) -> ManagedClusterAddOn:
        if current.deleting:  # the server takes no new finalizer then
            return current
        return replace(current, finalizers=with_finalizer(current.finalizers, True))

    reason = "its template has a pre-delete hook"
    return (await ctx.converge(Edit(ADDONS, addon, edit, reason))).unwrap()


async def remove_finalizer(
    ctx: Context, addon: ManagedClusterAddOn, reason: str
) -> Outcome[ManagedClusterAddOn]:
    """It cannot be undone, so it holds only for the version that it was decided on."""
    released = replace(addon, finalizers=with_finalizer(addon.finalizers, False))
    return await ctx.converge(Update(ADDONS, addon, released, reason))
