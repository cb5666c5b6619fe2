"""How each add-on stands across the fleet: counts, the state of its rollouts, and its failures."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from ocm_async.addons.controllers.fleet import status as progression
from ocm_async.addons.hub import placements, removals, works
from ocm_async.addons.hub.desired import Hashes
from ocm_async.addons.hub.fleet import Fleet, Lane
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS
from ocm_async.addons.model.rollout import BUSY, Phase
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import Key, Unreadable, UnreadableError
from ocm_async.reports.failures import FailureGroup, cause_of, grouped
from ocm_async.reports.rollouts import fleet_of, missing_configs
from ocm_async.runtime import Caches, Terminal
from ocm_async.text import abridged


class State(StrEnum):
    """From the worst to the best. An add-on has the worst state of its placements."""

    HELD = "held"
    HALTED = "halted"
    FROZEN = "frozen"
    ROLLING_BACK = "rolling-back"
    ROLLED_BACK = "rolled-back"
    FAILED = "failed"  # it has been everywhere, and some clusters timed out
    PAUSED = "paused"
    PROGRESSING = "progressing"
    COMPLETE = "complete"
    UNMANAGED = "unmanaged"  # no add-on manager rolls it out

    @property
    def done(self) -> bool:
        return self in (State.COMPLETE, State.UNMANAGED)

    @property
    def stopped(self) -> bool:
        """Whether it will not complete by itself."""
        return not self.done and self not in (State.PAUSED, State.PROGRESSING)


COUNTS = (
    *("selected", "installed", "available", "upToDate", "inProgress", "waiting", "failed"),
    *("offline", "paused", "held", "rolledBack"),
)
_FAILED = (Phase.TIMED_OUT, Phase.EXCUSED)
_UNFINISHED = (Phase.ABSENT, Phase.WAITING, *BUSY)
_COUNTED_AS = {
    **dict.fromkeys(BUSY, "inProgress"),
    **dict.fromkeys(_FAILED, "failed"),
    **dict.fromkeys((Phase.ABSENT, Phase.WAITING), "waiting"),
    Phase.SUCCEEDED: "upToDate",
}


@dataclass
class GroupStatus:
    index: int
    title: str
    mandatory: bool
    counts: Counter[str]


@dataclass
class PlacementStatus:
    placement: Key | None  # None for an add-on that is installed by hand
    state: State
    counts: Counter[str]
    groups: list[GroupStatus]


@dataclass
class AddOnStatus:
    name: str
    state: State = State.UNMANAGED
    counts: Counter[str] = field(default_factory=Counter)
    placements: list[PlacementStatus] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # why it has stopped, and what to do
    failures: list[FailureGroup] = field(default_factory=list)
    offline: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)  # no longer chosen, but offline
    changes_at: float = field(default=math.inf, compare=False)  # by a deadline or a soak


async def status_of(name: str, caches: Caches, now: float) -> AddOnStatus:
    status, cma = AddOnStatus(name), caches.cached(CMAS).entry(Key("", name))
    found = caches.cached(ADDONS).named(name)
    tally = _Tally({it.namespace: it for it in found.readable}, caches)
    if isinstance(cma, Unreadable):
        status.state, status.notes = State.FROZEN, [str(UnreadableError(cma))]
    elif cma and cma.managed:
        tally.all_paused = cma.paused
        await _add_rollouts(status, cma, tally, caches, now)
    if isinstance(cma, ClusterManagementAddOn):
        _add_holds(status, cma, found.readable, caches)
    # No rollout counts those that are on their way out, or that no manager looks after.
    status.counts.update(it for each in tally.addons.keys() - tally.seen for it in tally.of(each))
    status.offline = sorted(tally.offline)
    causes = {it.key.namespace: f"unreadable: {it.problem}" for it in found.unreadable}
    status.failures = grouped(tally.causes | causes)
    return status


@dataclass
class _Tally:
    addons: dict[str, ManagedClusterAddOn]
    caches: Caches
    all_paused: bool = False
    seen: set[str] = field(default_factory=set)
    offline: set[str] = field(default_factory=set)
    causes: dict[str, str] = field(default_factory=dict)

    def of(self, name: str, phase: Phase | None = None) -> Iterator[str]:
        """The counts that a cluster adds to."""
        self.seen.add(name)
        addon, cluster = (
            self.addons.get(name),
            self.caches.cached(CLUSTER_STATES).entry(Key("", name)),
        )
        offline = getattr(cluster, "offline", False)
        if phase:
            yield "selected"
        if phase in _COUNTED_AS:
            yield _COUNTED_AS[phase]
        if offline:
            self.offline.add(name)
            yield "offline"
        if self.all_paused or any(getattr(it, "paused", False) for it in (addon, cluster)):
            yield "paused"
        if addon:
            yield "installed"
            if works.availability(addon) == "True":
                yield "available"
            if cause := cause_of(addon, phase in _FAILED, offline):
                self.causes[name] = cause
        elif cluster is None:
            self.causes[name] = "selected, but no ManagedCluster has that name"


async def _add_rollouts(
    status: AddOnStatus, cma: ClusterManagementAddOn, tally: _Tally, caches: Caches, now: float
) -> None:
    fleet, hashes = await fleet_of(cma, caches, now), Hashes(cma, caches)
    for lane in fleet.lanes:
        troubles = dict(progression.troubles(lane, fleet, hashes))
        groups = _groups(lane, fleet, tally)
        counts = sum((group.counts for group in groups), Counter[str]())
        state = _state(lane, troubles, cma)
        status.placements.append(PlacementStatus(lane.goal.placement, state, counts, groups))
        status.counts += counts
        status.notes += troubles.values()
        status.notes += [f"{it} does not exist" for it in missing_configs(lane.goal.target, hashes)]
        status.changes_at = min(status.changes_at, lane.rollout.next_timer())
    status.notes = list(dict.fromkeys(status.notes))
    status.state = worst(it.state for it in status.placements)
    _add_deferred(status, cma, tally.addons.values(), caches)


def _add_deferred(
    status: AddOnStatus,
    cma: ClusterManagementAddOn,
    addons: Iterable[ManagedClusterAddOn],
    caches: Caches,
) -> None:
    status.deferred = sorted(
        addon.namespace
        for addon in addons
        if placements.installs(cma) and not addon.deleting
        if removals.is_deferred(addon.key, caches)
        if not placements.is_wanted(cma, addon.namespace, caches)
    )
    if status.deferred:
        status.notes.append(
            f"no placement chooses {abridged(status.deferred)}, but an offline cluster keeps the "
            "add-on. It is uninstalled if the cluster is still not chosen once it is back."
        )


def _add_holds(
    status: AddOnStatus,
    cma: ClusterManagementAddOn,
    addons: list[ManagedClusterAddOn],
    caches: Caches,
) -> None:
    try:
        holds = removals.holds(cma, addons, caches)
    except Terminal as damaged:
        status.state = State.FROZEN
        status.notes.append(str(damaged))
        return
    for hold in holds:
        status.state, status.held = State.HELD, sorted({*status.held, *hold.clusters})
        status.counts["held"] = len(status.held)
        clusters = abridged(hold.clusters)
        status.notes.append(
            f"the brake holds its {hold.removal.title} from {clusters}. {hold.advice}"
        )


def worst(states: Iterable[State]) -> State:
    return min(states, key=list(State).index, default=State.COMPLETE)


def _groups(lane: Lane, fleet: Fleet, tally: _Tally) -> list[GroupStatus]:
    counted: dict[int, list[str]] = defaultdict(list)
    for cluster, member in lane.rollout.members.items():
        if member.phase is not Phase.TAKEN:
            counted[member.group] += tally.of(cluster, member.phase)
    groups = [
        GroupStatus(
            index, fleet.group_title(lane, index), lane.rollout.is_mandatory(index), Counter(counts)
        )
        for index, counts in sorted(counted.items())
    ]
    for group in groups if lane.goal.verdict else ():
        group.counts["rolledBack"] = group.counts.pop("upToDate", 0)
    return groups


def _state(lane: Lane, troubles: dict[str, str], cma: ClusterManagementAddOn) -> State:
    goal, rollout = lane
    if goal.problem:
        return State.FROZEN
    if "RolloutHalted" in troubles or "RollbackFailed" in troubles:
        return State.HALTED
    if goal.verdict:
        back = progression.progress_of(lane).status == "False"
        return State.ROLLED_BACK if back else State.ROLLING_BACK
    if rollout.halted:  # its verdict is yet to be stored
        return State.HALTED
    if rollout.count(*_FAILED) and not rollout.count(*_UNFINISHED):
        return State.FAILED
    if not goal.awaited and (rollout.complete or not rollout.total):
        return State.COMPLETE
    return State.PAUSED if cma.paused else State.PROGRESSING
