"""The steps that deploying and the pre-delete hooks share."""

from collections.abc import Sequence
from dataclasses import replace

import anyio

from ocm_async.addons.hub.sources import ADDONS
from ocm_async.addons.hub.works import WORKS
from ocm_async.addons.render.manifests import Recipe, Rendering, render
from ocm_async.addons.render.parsed import PRE_DELETE
from ocm_async.addons.render.works import amended
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.work import ManifestWork, WholeManifestWork
from ocm_async.apis.work_spec import Orphaning
from ocm_async.runtime import Context, Edit, Outcome, Present, Update

_LARGEST_ON_THE_LOOP = 32 << 10  # bytes of input; these take a few milliseconds

_OLD_FINALIZERS = [
    f"cluster.open-cluster-management.io/{name}"
    for name in ("addon-pre-delete", "hosting-addon-pre-delete", "hosting-manifests-cleanup")
]


async def rendered(recipe: Recipe, cluster: str) -> Rendering:
    if recipe.size <= _LARGEST_ON_THE_LOOP:
        return render(recipe, cluster)
    return await anyio.to_thread.run_sync(render, recipe, cluster)


async def write_work(ctx: Context, wanted: ManifestWork, reason: str) -> Outcome[ManifestWork]:
    stored = ctx.cached(WORKS).get(wanted.key)
    if ctx.dry_run and stored and amended(stored, wanted).spec:
        # The change is only to be shown, and the cache lacks what it would be a change from.
        whole = await ctx.read(WholeManifestWork, wanted.key)
        before = replace(stored, spec=whole.spec if whole else None)
        after = replace(amended(stored, wanted), spec=wanted.spec)
        return await ctx.converge(Update(WORKS, before, after, reason))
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


async def hold(ctx: Context, addon: ManagedClusterAddOn) -> ManagedClusterAddOn:
    def edit(current: ManagedClusterAddOn) -> ManagedClusterAddOn:
        if current.deleting:  # the server takes no new finalizer then
            return current
        return replace(current, finalizers=with_finalizer(current.finalizers, True))

    reason = "its template has a pre-delete hook"
    return (await ctx.converge(Edit(ADDONS, addon, edit, reason))).unwrap()


async def release(
    ctx: Context, addon: ManagedClusterAddOn, reason: str
) -> Outcome[ManagedClusterAddOn]:
    """It cannot be undone, so it holds only for the version that it was decided on."""
    released = replace(addon, finalizers=with_finalizer(addon.finalizers, False))
    return await ctx.converge(Update(ADDONS, addon, released, reason))
