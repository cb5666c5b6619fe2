"""One add-on's rollouts across the fleet: the machines, and what feeds them. It only reads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from ocm_async.addons.hub import placements, works
from ocm_async.addons.hub.desired import Goal, Hashes, goals_of, placement_refs
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES
from ocm_async.addons.model import record as rollback
from ocm_async.addons.model import revision as references
from ocm_async.addons.model.outcome import Situation, member_of, seconds_of
from ocm_async.addons.model.rollout import BUSY, Member, Phase, Rollout
from ocm_async.addons.model.selection import Selection
from ocm_async.addons.model.strategy import Type
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import ConfigId, ConfigReference
from ocm_async.apis.base.record import Key, UnreadableError
from ocm_async.apis.cluster import ManagedClusterState
from ocm_async.apis.meta import find_condition
from ocm_async.runtime import Caches, StateGauge, paced
from ocm_async.text import abridged

HASH_WAIT = 3.0  # seconds for an add-on's own controller to hash a new config
# Seconds without any member being told to wait, after which admissions no longer wait for that.
NOTICE_WAIT = 2.0
SCHEDULER_WAIT = 5.0  # seconds for the scheduler to select again a cluster that is back


class Lane(NamedTuple):
    """One placement's part of the fleet."""

    goal: Goal
    rollout: Rollout


class Fleet:
    """The state of a CMA's key. Times are those of the wall clock, as in conditions.

    `refresh` visits the whole fleet only if a goal has changed, and otherwise just the clusters of
    the decisions that have. `observe` and `advance` then cost the same at any size.
    """

    cma: ClusterManagementAddOn  # as of the last refresh

    def __init__(self) -> None:
        self.lanes: list[Lane] = []
        self.ready = False  # every member has been visited
        self.deferred: set[str] = set()  # clusters whose keys came while it was out of date
        # What is on its way to each of these clusters, or may have been stored.
        self.sending: dict[str, references.Wanted] = {}
        self.refused: set[str] = set()
        self._selections: dict[Key, Selection] = {}
        self._unhashed_since: dict[ConfigId, float] = {}
        self._awaited_hashes: set[ConfigId] = set()  # as of the last refresh, which alone ends that
        self._resumed_at: dict[str, float] = {}  # infinite during the pause
        self._switches: object = None
        # An add-on that waits for `Configured` would deploy an edit in place at once. So those
        # who must wait are told so before any others are let go.
        self._untold: set[str] = set()
        self._told_at = -math.inf
        self._reserved: set[str] = set()

    async def refresh(
        self, cma: ClusterManagementAddOn, caches: Caches, now: float, patient: bool = True
    ) -> set[str]:
        """Returns the clusters to reconcile. Unless it is `patient`, it waits for nothing."""
        touched, self.deferred = self._follow_decisions(cma, caches) | self.deferred, set()
        goals = self._awaiting_hashes(goals_of(cma, self._selections, caches), now, patient)
        switches = (cma.gated, rollback.rolls_back(cma))
        changed = goals != [lane.goal for lane in self.lanes] or switches != self._switches
        self.cma, self._switches, self._hashes = cma, switches, Hashes(cma, caches)
        if changed or not self.ready:
            self.lanes = [Lane(goal, Rollout(goal.strategy, goal.mandatory)) for goal in goals]
            self._untold, self._reserved, self.refused = set(), set(), set()
            found = caches.cached(ADDONS).named(cma.name)
            touched.update(*self._selections.values(), (it.namespace for it in found.readable))
        else:
            self.lanes = [
                Lane(new, old.rollout) for new, old in zip(goals, self.lanes, strict=True)
            ]
        self.ready = False
        async for cluster in paced(touched):
            self.observe(cluster, caches, now)
        self.ready = True
        if touched and patient:
            self._told_at = now
        return touched

    def observe(self, cluster: str, caches: Caches, now: float) -> Lane | None:
        """Report one cluster to the machines, and return the lane of which it is a member."""
        own: Lane | None = None
        self._untold.discard(cluster)
        for lane in reversed(self.lanes):
            group = self._group_of(cluster, lane, caches)
            if group is None:
                member = None
            elif own:
                member = Member(group, Phase.TAKEN)
            else:
                own, member = lane, self._member(cluster, group, lane, caches, now)
            lane.rollout.put(cluster, member, now)
        if own and own.rollout.members[cluster].phase is not Phase.WAITING:
            self._untold.discard(cluster)
        return own

    def advance(self, lanes: Sequence[Lane], now: float) -> set[str]:
        """Returns the clusters that may store their admission from now on."""
        if not self.ready:
            return set()
        for goal, rollout in lanes:
            if not goal.frozen:
                admitted = rollout.admit(now)
                self._reserved.update(admitted)
                self._untold.difference_update(admitted)
        if self._untold and now < self._told_at + NOTICE_WAIT:
            return set()
        released, self._reserved = self._reserved, set()
        return released

    def told(self, now: float) -> None:
        self._told_at = now

    def is_reserved(self, cluster: str) -> bool:
        """Whether it has a slot that it may not use yet."""
        return cluster in self._reserved

    def next_timer(self, now: float) -> float:
        """Seconds until time alone changes something."""
        times = [lane.rollout.next_timer() for lane in self.lanes if not lane.goal.frozen]
        times += [self._unhashed_since[it] + HASH_WAIT for it in self._awaited_hashes]
        times += [self._told_at + NOTICE_WAIT] if self._reserved else []
        return max(0.0, min(times, default=math.inf) - now)

    def situation(self, addon: ManagedClusterAddOn, goal: Goal | None, caches: Caches) -> Situation:
        """Raises if something that it rests on is unreadable."""
        addon = self._with_own_hashes(addon)
        stored = {each.id: each.hash for each in addon.config_references} if addon.configs else {}

        def own_hash(config: ConfigId) -> str:
            return self._hashes.computed(config) or stored.get(config, "")

        cluster = caches.cached(CLUSTER_STATES).entry(Key("", addon.namespace))
        it = Situation(
            addon=addon,
            wanted=references.wanted_by(addon, goal.target, own_hash) if goal else None,
            works=works.works_of(addon, caches),
            gated=self.cma.gated,
            rolls_back=rollback.rolls_back(self.cma),
            soak=goal.strategy.soak if goal else 0.0,
            paused=addon.paused,
        )
        if isinstance(cluster, ManagedClusterState):
            it.paused |= cluster.paused
            it.offline = cluster.offline
            if it.guarded:
                it.online_since = seconds_of(cluster.available_since, -math.inf)
        if (resumed_at := self._resumed_at.get(addon.namespace, math.inf)) < math.inf:
            it.resumed_at = resumed_at
        return it

    def why_waiting(self, lane: Lane) -> str:
        """For a person. It names clusters, so its cost grows with the window."""
        goal, rollout = lane
        group = rollout.current_group()
        if goal.frozen:
            return f"{goal.title} is frozen: {goal.frozen}"
        if rollout.halted and rollout.breached:
            failed = abridged(sorted(rollout.clusters[Phase.TIMED_OUT]))
            return f"{goal.title} is halted, since {failed} timed out"
        if rollout.halted:
            return f"{goal.title} is halted, since no cluster of its mandatory groups has succeeded"
        if group is not None and goal.placement:
            return f"it waits for {self._selections[goal.placement].title(group)} of {goal.title}"
        busy = sorted(cluster for phase in BUSY for cluster in rollout.clusters[phase])
        return f"it waits for a slot of {goal.title}, behind {abridged(busy)}"

    def group_title(self, lane: Lane, group: int) -> str:
        return self._selections[lane.goal.placement].title(group) if lane.goal.placement else ""

    def _follow_decisions(self, cma: ClusterManagementAddOn, caches: Caches) -> set[str]:
        keys = [ref.key for ref in placement_refs(cma)]
        self._selections = {key: self._selections.get(key) or Selection() for key in keys}
        touched: set[str] = set()
        for key, selection in self._selections.items():
            found = placements.decisions_of(key, caches.cached(placements.DECISIONS)).readable
            exists = caches.cached(placements.PLACEMENTS).entry(key)
            touched |= selection.update(found if exists else ())
        return touched

    def _awaiting_hashes(self, goals: list[Goal], now: float, patient: bool) -> list[Goal]:
        """Admitting with an empty hash would cost each member a second write."""
        unhashed = {config for goal in goals for config, it in goal.target.items() if not it}
        self._unhashed_since = {it: self._unhashed_since.get(it, now) for it in unhashed}
        young = {it for it, since in self._unhashed_since.items() if now < since + HASH_WAIT}
        self._awaited_hashes = young
        return [
            replace(goal, awaited=f"{min(awaited)} has no hash yet")
            if patient and (awaited := young & goal.target.keys())
            else goal
            for goal in goals
        ]

    def _group_of(self, cluster: str, lane: Lane, caches: Caches) -> int | None:
        if lane.goal.placement:
            return self._selections[lane.goal.placement].group_of(cluster)
        return 0 if caches.cached(ADDONS).entry(Key(cluster, self.cma.name)) else None

    def _member(self, cluster: str, group: int, lane: Lane, caches: Caches, now: float) -> Member:
        try:
            if (addon := caches.cached(ADDONS).get(Key(cluster, self.cma.name))) is None:
                paused = Key("", cluster) in caches.cached(CLUSTER_STATES).paused
                return Member(group, Phase.PAUSED if paused else Phase.ABSENT)
            situation = self.situation(addon, lane.goal, caches)
        except UnreadableError:
            return Member(group, Phase.PROGRESSING)  # for all we know, it holds a slot
        if situation.paused:
            self._resumed_at[cluster] = math.inf
        elif self._resumed_at.get(cluster) == math.inf:
            situation.resumed_at = self._resumed_at[cluster] = now
        member = member_of(situation, group, lane.goal.strategy, now)
        if member.phase is not Phase.WAITING:
            return member
        if cluster in self.sending:  # a slot for an earlier version is none for this one
            current = self.sending[cluster] == lane.goal.target
            return Member(group, Phase.ADMITTED if current else Phase.PROGRESSING)
        if addon.config_references and (back := self._trusted_from(cluster, lane, caches)) > now:
            return Member(group, Phase.OFFLINE, back, Phase.WAITING)
        configured = find_condition(addon.conditions, works.CONFIGURED)
        staged = lane.goal.strategy.type is not Type.ALL and not lane.goal.frozen
        if staged and configured and configured.status == "True":
            self._untold.add(cluster)
        return Member(group, Phase.REFUSED) if cluster in self.refused else member

    def _trusted_from(self, cluster: str, lane: Lane, caches: Caches) -> float:
        """When its lane can be believed. An outage may have taken it out of a later placement."""
        later = takewhile(lambda it: it.goal is not lane.goal, reversed(self.lanes))
        state = caches.cached(CLUSTER_STATES).entry(Key("", cluster))
        if not isinstance(state, ManagedClusterState) or all(
            it.goal.target == lane.goal.target for it in later
        ):
            return -math.inf
        back = seconds_of(state.available_since, -math.inf) + SCHEDULER_WAIT
        return math.inf if state.offline else back

    def _with_own_hashes(self, addon: ManagedClusterAddOn) -> ManagedClusterAddOn:
        """An edit of an MCA's own config concerns it alone, so it waits for no slot."""
        own = {config.id for config in addon.configs}

        def hashed(it: ConfigReference) -> ConfigReference:
            if not (it.desired and it.id in own and (now := self._hashes.computed(it.id))):
                return it
            return replace(it, desired=replace(it.desired, spec_hash=now))

        hashed_all = tuple(map(hashed, addon.config_references)) if own else addon.config_references
        same = hashed_all == addon.config_references
        return addon if same else replace(addon, config_references=hashed_all)


def spec_of(cma: ClusterManagementAddOn) -> object:
    """What users have asked of its rollouts."""
    return cma.uid, cma.managed, cma.strategy, cma.placements, cma.default_configs, cma.annotations


def _by_phase(key: Key, fleet: Fleet) -> Iterator[tuple[list[str], float]]:
    for phase in Phase if fleet.lanes else ():
        if phase is not Phase.TAKEN:
            yield [key.name, phase], sum(lane.rollout.count(phase) for lane in fleet.lanes)


def _stopped(key: Key, fleet: Fleet) -> Iterator[tuple[list[str], float]]:
    causes = {
        # Under the strategy All nobody is left to hold back, but it has failed all the same.
        "halted": sum(it.halted or (it.breached and not goal.verdict) for goal, it in fleet.lanes),
        "frozen": sum(bool(goal.problem) for goal, _ in fleet.lanes),
        "rolled-back": sum(bool(goal.verdict) for goal, _ in fleet.lanes),
    }
    yield from (([key.name, cause], count) for cause, count in causes.items() if fleet.lanes)


GAUGES: list[StateGauge[Any]] = [
    StateGauge(
        "ocm_async_rollout_clusters",
        "Clusters in each phase of an add-on's rollout.",
        ["addon", "phase"],
        Fleet,
        _by_phase,
    ),
    StateGauge(
        "ocm_async_rollout_stopped",
        "Placements of an add-on whose rollout needs a person.",
        ["addon", "cause"],
        Fleet,
        _stopped,
    ),
]
