"""Write this cluster's entry on the admin cluster, when its turn has come."""

import time

from ocm_async.apis.multicluster import Report, Wrapper
from ocm_async.controllers.multicluster.status import Reporter, same_spec, with_report
from ocm_async.controllers.multicluster.turns import Turn
from ocm_async.runtime import Cluster, Conflict, Context, Edit, Result, Source


async def tell_admin(
    report: Report, original: Wrapper, source: Source[Wrapper], admin: Cluster, ctx: Context
) -> None:
    def tell(current: Wrapper) -> Wrapper:
        return with_report(same_spec(current, original), report)

    if delay := ctx.state(Reporter).delay(original, report) or _wait(report, original, ctx):
        ctx.requeue_after(delay)
        return
    reason = f"{report.name} reports {report.state} to the admin cluster"
    # Verrazzano's role for agents has no right to patch.
    push = Edit(source, original, tell, reason, put=True, once=True)
    outcome = await ctx.converge(push, on=admin)
    if outcome.result is Result.APPLIED:
        ctx.state(Reporter).wrote(original, report)
    if outcome.error is None:
        ctx.forget(Turn)
    elif isinstance(outcome.error, Conflict):
        just_read = outcome.change and outcome.change.before
        ctx.state(Turn).lost(just_read or original, report, time.monotonic())


def _wait(report: Report, original: Wrapper, ctx: Context) -> float:
    if ctx.dry_run or original.report_of(report.name) == report:
        return 0.0
    return ctx.state(Turn).wait(original, report, time.monotonic(), time.time())
