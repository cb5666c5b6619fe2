"""Bring one add-on's deploy works in line with its template."""

from collections.abc import Iterable
from dataclasses import dataclass

from ocm_async.addons.controllers.cluster.writes import hold, protect, release, rendered, write_work
from ocm_async.addons.controllers.fleet import emptying
from ocm_async.addons.hub.configs import Inputs
from ocm_async.addons.hub.works import WORKS, config_hashes, works_of
from ocm_async.addons.render.changes import Changes, changes_for, protection_for
from ocm_async.addons.render.manifests import Recipe, Rendering
from ocm_async.addons.render.orphans import is_namespace
from ocm_async.addons.render.parsed import PRE_DELETE, parsed
from ocm_async.addons.render.works import deploy_works, recipe_of
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.base.record import Key
from ocm_async.apis.work import ManifestWork
from ocm_async.apis.work_spec import Orphaning
from ocm_async.runtime import Absent, Context

_MOST_WARNINGS = 5  # of one rendering
_MOST_REMEMBERED = 256


@dataclass(slots=True)
class Settled:
    """A key's state: the inputs and works that its last full pass left in agreement.

    It saves a rendering at each status report. It also keeps a work that the server stores
    otherwise than we sent it, as under a mutating webhook, from being written again and again.
    """

    fingerprint: int | None = None


class Warned(set[str]):
    """The state of an add-on's definition, so that a warning is not repeated for every cluster."""


async def deploy(ctx: Context, addon: ManagedClusterAddOn, inputs: Inputs) -> bool:
    """Whether the works are now as wanted. A write that fails is raised: the next may need it."""
    recipe, settled = recipe_of(addon, inputs, ctx), ctx.state(Settled)
    if not emptying.may_go_on(ctx, addon, inputs.template):
        return False
    if settled.fingerprint == _fingerprint(addon, recipe, works_of(addon, ctx)):
        ctx.note("its works are as its template gives them")
        return True
    rendering = await rendered(recipe, addon.namespace)
    # First, so that nothing is ever installed whose deletion would skip its hook.
    if (guarded := await _with_hook_finalizer(ctx, addon, bool(rendering.hooks))) is None:
        return False
    works = works_of(addon, ctx)
    changes = changes_for(addon, rendering, works, ctx.owner_reference(addon))
    if changes.write or changes.protect or ctx.dry_run:
        _warn(ctx, addon, rendering)
    left = await _carry_out(ctx, changes, f"is rendered from AddOnTemplate {inputs.template.name}")
    if ctx.dry_run or changes.awaited:
        return not (changes.write or changes.awaited)
    if not any(it.error for it in ctx.outcomes):
        stored = {work.name: work for work in (*works, *left)}
        settled.fingerprint = _fingerprint(guarded, recipe, stored.values())
    return True


async def _carry_out(ctx: Context, changes: Changes, reason: str) -> list[ManifestWork]:
    """Returns the works that were written, as the server now has them."""
    if changes.awaited:
        ctx.note(changes.awaited)
    written = [await protect(ctx, work, orphaning) for work, orphaning in changes.protect]
    written += [(await write_work(ctx, work, reason)).unwrap() for work in changes.write]
    for work in changes.delete:
        await ctx.converge(Absent(WORKS, work, "the template has nothing left for it"))
    return written


async def protect_while_waiting(ctx: Context, addon: ManagedClusterAddOn, inputs: Inputs) -> None:
    """Give its works the orphaning rules that they lack, which wait for no rollout."""
    works, template = works_of(addon, ctx), parsed(inputs.template)
    manifests = [each for work in deploy_works(addon, works).values() for each in work.manifests]
    # Most add-ons orphan nothing, and their waiting clusters are spared a rendering.
    asked = template.orphaning != Orphaning() or any(work.orphaning.rules for work in works)
    if manifests and (asked or any(map(is_namespace, manifests))):
        rendering = await rendered(recipe_of(addon, inputs, ctx), addon.namespace)
        for work, orphaning in protection_for(addon, rendering, works):
            await protect(ctx, work, orphaning)


async def _with_hook_finalizer(
    ctx: Context, addon: ManagedClusterAddOn, wanted: bool
) -> ManagedClusterAddOn | None:
    """None if the add-on has changed so much meanwhile that its rendering no longer counts."""
    if addon.deleting or wanted == (PRE_DELETE in addon.finalizers):
        return addon
    if wanted:
        held = await hold(ctx, addon)
        return None if held.deleting or held.config_references != addon.config_references else held
    return (await release(ctx, addon, "its template has no pre-delete hook")).unwrap()


def _fingerprint(addon: ManagedClusterAddOn, recipe: Recipe, works: Iterable[ManifestWork]) -> int:
    stored = frozenset(
        (
            *(it.uid, it.generation, it.digest, it.deleting),
            *(it.labels, it.annotations, it.owners, it.reports.aliases),
        )
        for it in deploy_works(addon, works).values()
    )
    hashes = frozenset(config_hashes(addon.config_references).items())
    return hash((recipe, hashes, PRE_DELETE in addon.finalizers, stored))


def _warn(ctx: Context, addon: ManagedClusterAddOn, rendering: Rendering) -> None:
    warnings = list(rendering.warnings[:_MOST_WARNINGS])
    if addon.hosting_cluster:
        warnings.append("a template has no hosted mode: its objects go to the managed cluster")
    if not warnings:
        return
    definition = Key("", addon.name)
    warned = Warned() if ctx.dry_run else ctx.state_of(definition, Warned)
    if warned is None:
        warned = Warned()
        ctx.enqueue(definition)
    if len(warned) >= _MOST_REMEMBERED:
        warned.clear()
    for warning in warnings:
        if warning not in warned:
            warned.add(warning)
            ctx.warn("TemplatePitfall", warning)
