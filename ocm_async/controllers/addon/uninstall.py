"""Remove an add-on from the clusters that no longer want it, unless the brake holds that back."""

from collections.abc import Sequence, Set

import structlog
from prometheus_client import Gauge

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.controllers.addon import brake
from ocm_async.controllers.addon.brake import Removals, Ruling, Threshold, fingerprint
from ocm_async.controllers.addon.placements import installs, live_wanted
from ocm_async.controllers.addon.progress import Progress
from ocm_async.controllers.addon.sources import DEFINITIONS, wait_for_watch
from ocm_async.runtime.context import Context
from ocm_async.runtime.intents import Result, Update

log = structlog.get_logger()


class Uninstaller:
    def __init__(self, threshold: Threshold | None) -> None:
        self.held = Gauge(
            "ocm_async_held_uninstalls",
            "Clusters from which an add-on is not removed until someone approves.",
            ["addon"],
            registry=None,
        )
        self._threshold = threshold

    async def removals(
        self,
        definition: ClusterManagementAddOn,
        installed: Sequence[ManagedClusterAddOn],
        wanted: Set[str],
        progress: Progress,
        ctx: Context,
    ) -> list[ManagedClusterAddOn]:
        """Bring the hold up to date, and return the add-ons that may be deleted now."""

        def judge(
            definition: ClusterManagementAddOn, wanted: Set[str]
        ) -> tuple[Ruling, list[ManagedClusterAddOn]]:
            pending = {fingerprint(it): it for it in installed if it.namespace not in wanted}
            # A plan has no later pass, so it shows where the waiting would end.
            ripe = {n for n, it in pending.items() if ctx.dry_run or progress.is_ripe(it.namespace)}
            removals = Removals(
                pending=pending.keys(),
                ripe=ripe,
                installed=len(installed),
                recent=progress.recent_removals,
            )
            ruling = brake.rule(definition, removals, self._threshold)
            allowed = [pending[each] for each in ruling.allowed]
            return ruling, [addon for addon in allowed if progress.may_try(addon.namespace)]

        ruling, doomed = judge(definition, wanted)
        stored = True
        if doomed or ruling.definition != definition:
            # The caches say that there is work. What is done rests on the server's word alone.
            live = await ctx.read(ClusterManagementAddOn, definition.key)
            if live is None or live.uid != definition.uid or not installs(live):
                wait_for_watch(ctx, "the ClusterManagementAddOn")
                return []
            confirmed = await live_wanted(live, ctx)
            if confirmed != wanted:
                wait_for_watch(ctx, "the choice of its placements")
            ruling, doomed = judge(live, confirmed)
            reason = f"{len(ruling.held) or 'no'} uninstalls wait for approval"
            outcome = await ctx.converge(Update(DEFINITIONS, live, ruling.definition, reason))
            stored = outcome.result in (Result.APPLIED, Result.UNCHANGED)
        self._announce(ruling, len(installed), stored, progress, ctx)
        return doomed

    async def stand_down(self, definition: ClusterManagementAddOn | None, ctx: Context) -> None:
        """Nothing is pending any more. A stored hold would let its approval cover a later one."""
        self.held.remove(ctx.key.name)
        if definition and not definition.deleting:
            after = brake.without_hold(definition)
            await ctx.converge(Update(DEFINITIONS, definition, after, "no uninstalls are pending"))

    def _announce(
        self, ruling: Ruling, installed: int, stored: bool, progress: Progress, ctx: Context
    ) -> None:
        name = ctx.key.name
        self.held.labels(name).set(len(ruling.held))
        if not ruling.held:
            progress.announced = ""
            return
        message = (
            f"Holding the uninstall of {name} from {len(ruling.held)} of {installed} clusters."
        )
        if not stored:  # a hold that is not on the server cannot be approved
            ctx.note(message)
            return
        command = brake.approval_command(name, ruling.approval)
        message += f" If that is a mistake, restore its placements. To approve it: {command}"
        ctx.note(message)
        ctx.event("UninstallHeld", message)
        if progress.announced != ruling.approval:
            progress.announced = ruling.approval
            log.warning("uninstall held", addon=name, clusters=len(ruling.held), approve=command)
