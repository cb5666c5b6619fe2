"""One pass over one add-on on one cluster."""

from collections.abc import Sequence

from ocm_async.addons.controllers.cluster import admission, registration, template
from ocm_async.addons.controllers.cluster.admission import Turn
from ocm_async.addons.controllers.fleet import contents
from ocm_async.addons.controllers.keys import REGISTRATION, ROLLOUT, TEMPLATE
from ocm_async.addons.hub.sources import ADDONS
from ocm_async.addons.model.revision import hashes_in
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.runtime import Context, Edit


async def reconcile(steps: Sequence[str], account: str, ctx: Context) -> None:
    with ctx.step(steps[0]):  # if this fails, the fleet must still hear how the cluster stands
        await contents.load_for_cluster(ctx)
    cma = admission.managed_cma(ctx) if ROLLOUT in steps else None
    turn = admission.take_turn(cma, ctx) if cma else None
    if cma and turn is None:
        return  # the fleet's key is due, and will bring this one back
    addon = ctx.cached(ADDONS).get(ctx.key)
    if addon is None:
        ctx.note("the add-on is not installed")
        return
    if turn and (given := await turn.with_new_configs(addon)):
        if REGISTRATION in steps:
            # The admission can carry the registration, which saves a write. It may yet be refused,
            # so no role is taken away before it is stored.
            with ctx.step(REGISTRATION):
                given = await registration.with_registration(given, account, ctx)
        if (addon := await turn.store(addon, given)) is None:
            return
    if REGISTRATION in steps:
        with ctx.step(REGISTRATION):
            addon = await registration.register(addon, account, ctx)
    findings = None
    if TEMPLATE in steps:
        with ctx.step(TEMPLATE):
            findings = await template.deploy_and_run_hooks(addon, ctx)
            if findings and findings.error:
                raise findings.error
    await _write_status(addon, findings, turn, ctx)


async def _write_status(
    addon: ManagedClusterAddOn, findings: template.Findings | None, turn: Turn | None, ctx: Context
) -> None:
    if turn:
        turn.report(findings.unrenderable if findings else "")
    if (latest := ctx.cached(ADDONS).get(addon.key)) is None:
        return

    def edit(current: ManagedClusterAddOn) -> ManagedClusterAddOn:
        if hashes_in(current.config_references) != hashes_in(addon.config_references):
            return current  # all that this pass found is about other configs
        current = findings.added_to(current) if findings else current
        return turn.with_status(current) if turn else current

    if findings and findings.added_to(latest) is not latest:
        with ctx.step(TEMPLATE):
            await ctx.converge(Edit(ADDONS, latest, edit, "reports on its ManifestWorks"))
    elif turn and turn.must_write(latest, edit(latest)):
        await ctx.converge(Edit(ADDONS, latest, edit, turn.reason()))
    if turn:
        turn.report()
