"""Run an add-on's pre-delete hooks when it terminates, and let it go once they have succeeded.

This goes by the ManagedClusterAddOn's own references, so it works without the add-on's definition
and whatever a rollout is doing. The finalizer is never dropped for a hook that has not succeeded.
"""

from ocm_async.addons.controllers.cluster.writes import release, rendered, write_work
from ocm_async.addons.hub.configs import inputs_of
from ocm_async.addons.hub.works import WORKS
from ocm_async.addons.render.conditions import condition
from ocm_async.addons.render.manifests import Recipe
from ocm_async.addons.render.options import JOB_FAILED
from ocm_async.addons.render.parsed import PRE_DELETE
from ocm_async.addons.render.works import BAD_INPUT, hook_work, hook_work_name
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedClusterState
from ocm_async.apis.meta import Condition, find_condition
from ocm_async.apis.work import APPLIED, AVAILABLE, ManifestWork, Workload
from ocm_async.runtime import Absent, Conflict, Context

HOOK_COMPLETED = "HookManifestCompleted"

_SKIP = f"remove the finalizer {PRE_DELETE} to uninstall without it"


async def run_hooks(
    ctx: Context, addon: ManagedClusterAddOn, cluster: ManagedClusterState | None
) -> Condition | None:
    """What the add-on is waiting for. None if it has been released."""
    name = hook_work_name(addon)
    work = ctx.cached(WORKS).get(Key(addon.namespace, name))
    if work and (work.deleting or any(it.uid != addon.uid for it in work.owners)):
        await ctx.converge(Absent(WORKS, work, "it ran for an earlier installation"))
        return _pending(name)
    obstacle = "" if cluster else f"ManagedCluster {addon.namespace} does not exist"
    try:
        if cluster and (inputs := inputs_of(addon, ctx)):
            recipe = Recipe(addon.name, inputs.template, inputs.config, cluster.image_registries)
            if not (hooks := (await rendered(recipe, cluster.name)).hooks):
                await release(ctx, addon, "its template has no pre-delete hook")
                return None
            wanted = hook_work(addon, hooks, work, ctx.owner_reference(addon))
            outcome = await write_work(ctx, wanted, "runs the add-on's pre-delete hooks")
            if outcome.error and not isinstance(outcome.error, Conflict):
                return _blocked(ctx, f"The pre-delete hook cannot start: {outcome.error}")
            work = outcome.unwrap()
    except BAD_INPUT as error:
        obstacle = str(error)
    if work is None:
        return _blocked(ctx, f"The pre-delete hook cannot start: {obstacle}")
    if has_succeeded(work):
        await release(ctx, addon, "its pre-delete hooks have succeeded")
        return None
    if failure := failure_of(work):
        again = f"Delete ManifestWork {work.key} to run it again"
        return _blocked(ctx, f"The pre-delete hook {failure}", again)
    ctx.note(f"it waits for the pre-delete hooks in ManifestWork {name}")
    return _pending(name)


def has_succeeded(work: ManifestWork) -> bool:
    available = find_condition(work.conditions, AVAILABLE)
    done = [it for it in work.workloads if _says(it, JobComplete="True", PodPhase="Succeeded")]
    return bool(available and available.status == "True") and 0 < len(done) == len(work.manifests)


def failure_of(work: ManifestWork) -> str | None:
    for hook in work.workloads:
        if _says(hook, **{JOB_FAILED: "True", "PodPhase": "Failed"}):
            return f"{hook.id} has failed"
    applied = find_condition(work.conditions, APPLIED)
    return "cannot be applied on its cluster" if applied and applied.status == "False" else None


def _says(hook: Workload, **values: str) -> bool:
    return any(values.get(name) == value for name, value in hook.feedback or ())


def _pending(name: str) -> Condition:
    return _incomplete(f"hook manifestWork {name} is not completed.")


def _blocked(ctx: Context, problem: str, remedy: str = "Mend that") -> Condition:
    message = f"{problem[:700]}. {remedy}, or {_SKIP}."
    ctx.warn("PreDeleteHookFailed", message)
    return _incomplete(message)


def _incomplete(message: str) -> Condition:
    return condition(HOOK_COMPLETED, "False", "HookManifestIsNotCompleted", message)
