"""One pass over one add-on: its works, its hooks, and then one edit of its status."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ocm_async.addons.controllers.cluster.deploy import Warned, deploy, protect_while_waiting
from ocm_async.addons.controllers.cluster.hooks import run_hooks
from ocm_async.addons.controllers.fleet import emptying
from ocm_async.addons.hub.configs import inputs_of, is_template_addon
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS, cma_of
from ocm_async.addons.hub.works import MANIFEST_APPLIED, with_progress, works_of
from ocm_async.addons.render import conditions
from ocm_async.addons.render.parsed import PRE_DELETE
from ocm_async.addons.render.works import (
    BAD_INPUT,
    NOT_ADMITTED,
    deploy_works,
    has_template,
    hook_work_name,
    why_not_yet,
)
from ocm_async.apis.addon import LIFECYCLE, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import FrozenMap, Key
from ocm_async.apis.meta import Condition, find_condition, with_condition
from ocm_async.apis.work import ManifestWork
from ocm_async.brake import RemovalSettings
from ocm_async.runtime import ApiError, Conflict, Context, Edit, Failure, Throttled

# While the garbage collector holds one of these, it undoes whatever we do to the add-on's works.
_COLLECTING = frozenset(("foregroundDeletion", "orphan"))


@dataclass
class _Findings:
    conditions: list[Condition] = field(default_factory=list)
    # Whether the works are as wanted, so that their own reports say if the add-on is applied.
    deployed: bool = False
    error: Failure | None = None


async def reconcile(settings: RemovalSettings, ctx: Context) -> None:
    if not ctx.key.namespace:
        await _reconcile_definition(settings, ctx)
        return
    addon = ctx.cached(ADDONS).get(ctx.key)
    if addon is None or not has_template(addon):
        ctx.note("the add-on has been given no template")
        return
    cluster = ctx.cached(CLUSTER_STATES).get(Key("", addon.namespace))
    held = PRE_DELETE in addon.finalizers
    if addon.deleting and not (held and _COLLECTING.isdisjoint(addon.finalizers)):
        ctx.note("it is terminating, and garbage collection deals with its works")
        return
    findings = _Findings()
    if cluster is None or (cluster.deleting and not held):
        ctx.note("its ManagedCluster is gone or terminating")
    elif waiting := why_not_yet(addon):
        ctx.note(waiting)
        await _protect(ctx, addon)
    elif not addon.deleting or _is_defined(addon, ctx):  # a hook may need what is deployed
        findings = await _deploy(ctx, addon)
    if addon.deleting:
        if (awaited := await run_hooks(ctx, addon, cluster)) is None:
            return
        findings.conditions.append(awaited)
    # While a cluster is silent, the hub's registration controller writes Available.
    await _report(ctx, addon, findings, reachable=bool(cluster and cluster.available != "Unknown"))
    if findings.error:
        raise findings.error


def _is_defined(addon: ManagedClusterAddOn, ctx: Context) -> bool:
    """Without its definition it would render differently, which is no reason for a last change."""
    return cma_of(addon, ctx) is not None


async def _deploy(ctx: Context, addon: ManagedClusterAddOn) -> _Findings:
    try:
        inputs = inputs_of(addon, ctx)
        if inputs is None or not inputs.admitted:
            ctx.note(NOT_ADMITTED)
            await _protect(ctx, addon)
            return _Findings()
        return _Findings(deployed=await deploy(ctx, addon, inputs))
    except BAD_INPUT as error:
        return _Findings([conditions.not_rendered(error)], error=error)
    except Failure as error:
        # A busy server says nothing about this add-on, and needs no further write.
        lasting = isinstance(error, ApiError) and not isinstance(error, Conflict | Throttled)
        return _Findings([conditions.not_written(error)] if lasting else [], error=error)


async def _protect(ctx: Context, addon: ManagedClusterAddOn) -> None:
    with suppress(*BAD_INPUT):  # it is reported when the cluster's turn has come
        if not addon.deleting and (inputs := inputs_of(addon, ctx)):
            await protect_while_waiting(ctx, addon, inputs)


async def _report(
    ctx: Context, addon: ManagedClusterAddOn, findings: _Findings, reachable: bool
) -> None:
    works, cma = works_of(addon, ctx), cma_of(addon, ctx)
    rolls_out = ctx.runs("addon-rollout") and cma is not None and cma.managed

    def edit(current: ManagedClusterAddOn) -> ManagedClusterAddOn:
        reported = _with_findings(current, findings, works, reachable)
        # The rollout would write its part in a request of its own, a moment later.
        if rolls_out and reported is not current:
            return with_progress(reported, works, gated=bool(cma and cma.gated))
        return reported

    await ctx.converge(Edit(ADDONS, addon, edit, "reports on its works"))


def _with_findings(
    addon: ManagedClusterAddOn, findings: _Findings, works: Sequence[ManifestWork], reachable: bool
) -> ManagedClusterAddOn:
    stored = addon.conditions
    deployed = [work for _, work in sorted(deploy_works(addon, works).items()) if not work.deleting]
    if findings.deployed:
        hooks = [work for work in works if addon.deleting and work.name == hook_work_name(addon)]
        stored = conditions.with_applied(stored, [*deployed, *hooks])
    for condition in findings.conditions:
        stored = with_condition(stored, condition)
    if reachable and find_condition(stored, MANIFEST_APPLIED):
        stored = with_condition(stored, conditions.availability(addon, deployed))
    return addon if stored is addon.conditions else replace(addon, conditions=stored)


async def _reconcile_definition(settings: RemovalSettings, ctx: Context) -> None:
    if (cma := ctx.cached(CMAS).get(ctx.key)) and is_template_addon(cma):
        ctx.state(Warned)
        reason = "a template add-on has no manager of its own"
        await ctx.converge(Edit(CMAS, cma, _without_own_manager, reason))
        await emptying.review(cma, settings, ctx)


def _without_own_manager(cma: ClusterManagementAddOn) -> ClusterManagementAddOn:
    if cma.annotations.get(LIFECYCLE) != "self":
        return cma
    return replace(cma, annotations=FrozenMap({**cma.annotations, LIFECYCLE: ""}))
