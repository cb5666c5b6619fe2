"""A CMA's key: which clusters must get the add-on, and which may lose it."""

import time
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import partial

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import Key, UnreadableError
from ocm_async.controllers.addon.hub import placements
from ocm_async.controllers.addon.hub.install.hold import approval_command, approval_on
from ocm_async.controllers.addon.hub.placements import Choice, Stage, installs
from ocm_async.controllers.addon.hub.sources import ADDONS, CLUSTERS, CMAS
from ocm_async.runtime import Brake, Context, Group, RemovalSettings, Survey
from ocm_async.text import abridged

_DOUBTS = {
    Stage.MISSING: "Placement {} does not exist",
    Stage.WITHOUT_CLUSTERS: "Placement {} has no clusters to choose from",
}


@dataclass
class Fleet:
    """A CMA's key's state. What was seen whole and then went was deleted; all else is doubt."""

    lacking: set[str] = field(default_factory=set)  # clusters that await their first install
    decided: dict[Key, str] = field(default_factory=dict)  # Placements, with their UIDs
    clusters: Set[str] = frozenset()

    def stages(self, choice: Choice) -> dict[Key, Stage]:
        """Those of the Placements whose choice cannot be taken at its word."""
        return {
            key: it.stage
            for key, it in choice.placements.items()
            if it.stage is Stage.UNDECIDED
            or (it.stage is not Stage.DECIDED and not self._was_decided(key, it.uid))
        }

    def _was_decided(self, placement: Key, uid: str) -> bool:
        return placement in self.decided and uid in ("", self.decided[placement])

    def remember(self, choice: Choice, installed: Set[str], ctx: Context) -> None:
        self.decided = {key: it for key, it in self.decided.items() if key in choice.placements}
        self.decided |= {
            key: it.uid for key, it in choice.placements.items() if it.stage is Stage.DECIDED
        }
        exists = ctx.cached(CLUSTERS).entry
        self.clusters = choice.clusters | {
            name
            for name in installed - choice.clusters
            if name in self.clusters or exists(Key("", name))
        }


@dataclass
class _Waiting:
    """A CMA's key's state, while an undecided Placement keeps uninstalls waiting."""

    since: float = field(default_factory=time.monotonic)


async def reconcile(settings: RemovalSettings, ctx: Context) -> None:
    cma, fleet = ctx.cached(CMAS).get(ctx.key), ctx.state(Fleet)
    found = ctx.cached(ADDONS).named(ctx.key.name)
    installed = [addon for addon in found.readable if not addon.deleting]
    if cma is None or not installs(cma):
        await _stand_down(cma, installed, settings, ctx)
        return
    choice = placements.cached_choice(cma, ctx)
    # A terminating or unreadable add-on holds its name, and is neither created nor deleted.
    taken = {addon.namespace for addon in found.readable}
    taken |= {addon.key.namespace for addon in found.unreadable}
    fleet.remember(choice, taken, ctx)
    ctx.note(f"its placements choose {len(choice.clusters)} clusters")
    _install_on(choice.clusters - taken, ctx)

    async def confirm() -> Survey | None:
        live = await ctx.read(ClusterManagementAddOn, cma.key)
        if live is None or live.uid != cma.uid or not installs(live):
            ctx.wait_for_watch("the ClusterManagementAddOn")
            return None
        confirmed = await placements.live_choice(live, ctx)
        if (again := _survey(live, installed, confirmed, fleet)) != survey:
            ctx.wait_for_watch("the choice of its placements")
        return again

    survey = _survey(cma, installed, choice, fleet)
    _warn(choice, survey, settings.uninstall_delay, ctx)
    await ctx.state(Brake).review(ctx, settings, _group(cma, installed, ctx), survey, confirm)
    if choice.unreadable:
        raise UnreadableError(choice.unreadable[0])


def _survey(
    cma: ClusterManagementAddOn,
    installed: Sequence[ManagedClusterAddOn],
    choice: Choice,
    fleet: Fleet,
) -> Survey:
    unwanted = {addon.key for addon in installed if addon.namespace not in choice.clusters}
    stages = fleet.stages(choice)
    doubts = [_DOUBTS[stage].format(key) for key, stage in stages.items() if stage in _DOUBTS]
    unknown = sorted(key.namespace for key in unwanted if key.namespace not in fleet.clusters)
    doubts += [f"ManagedCluster {name} does not exist" for name in unknown]
    undecided = bool(choice.unreadable) or any(it not in _DOUBTS for it in stages.values())
    return Survey(unwanted, approval_on(cma), abridged(doubts), undecided)


def _warn(choice: Choice, survey: Survey, patience: float, ctx: Context) -> None:
    for key, (stage, _) in choice.placements.items():
        if stage is Stage.MISSING:
            advice = "Create it, or correct installStrategy."
            ctx.warn("PlacementNotFound", f"{_DOUBTS[stage].format(key)}. {advice}")
    undecided = [key for key, it in ctx.state(Fleet).stages(choice).items() if it not in _DOUBTS]
    if not (undecided and survey.unwanted):
        ctx.forget(_Waiting)
    elif (left := ctx.state(_Waiting).since + patience - time.monotonic()) > 0 and not ctx.dry_run:
        ctx.requeue_after(left)  # every change of a Placement passes through this for a moment
    else:
        for key in undecided:
            ctx.warn(
                "PlacementUndecided",
                f"Placement {key} has not been decided yet, so nothing is uninstalled. "
                "If that lasts, check the placement scheduler.",
            )


def _group(
    cma: ClusterManagementAddOn, installed: Sequence[ManagedClusterAddOn], ctx: Context
) -> Group:
    paused_clusters = ctx.cached(CLUSTERS).paused
    return Group(
        name=cma.name,
        source=ADDONS,
        members=installed,
        arriving=len(ctx.state(Fleet).lacking),
        definition=(CMAS, cma),
        is_paused=lambda it: it.paused or Key("", it.namespace) in paused_clusters,
        command=partial(approval_command, cma.name),
        holding=f"Holding the uninstall of {cma.name} from {{held}} of {{size}} clusters.",
        remedy="restore its placements",
    )


async def _stand_down(
    cma: ClusterManagementAddOn | None,
    installed: Sequence[ManagedClusterAddOn],
    settings: RemovalSettings,
    ctx: Context,
) -> None:
    """Nothing is pending any more. A stored hold would let its approval cover a later one."""
    ctx.note("it is not a managed add-on that is installed by placement")
    _install_on(set(), ctx)
    ctx.state(Fleet).decided.clear()
    if cma and not cma.deleting:
        await ctx.state(Brake).review(ctx, settings, _group(cma, installed, ctx), Survey(set()))
    else:
        ctx.forget(Brake)


def _install_on(clusters: set[str], ctx: Context) -> None:
    """Those of the last pass run too, so that a key whose work has gone is no longer held."""
    fleet = ctx.state(Fleet)
    for cluster in sorted(fleet.lacking | clusters):
        ctx.enqueue(Key(cluster, ctx.key.name))
    fleet.lacking = clusters
