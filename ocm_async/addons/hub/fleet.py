"""One add-on's rollouts, kept in step with the caches. The operator and the reports both use it."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from ocm_async.addons.hub import placements
from ocm_async.addons.hub.configs import is_template_addon
from ocm_async.addons.hub.desired import placement_refs
from ocm_async.addons.hub.misspellings import unknown_annotations
from ocm_async.addons.hub.observer import Observer
from ocm_async.addons.hub.planner import Planner, Waits
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES
from ocm_async.addons.hub.works import works_of
from ocm_async.addons.model.conditions import LARGE_PLACEMENT
from ocm_async.addons.model.outcome import UNSELECTED, ClusterStatus, Phase
from ocm_async.addons.model.progress import has_fallen_ill, is_complete
from ocm_async.addons.model.record import entry_of
from ocm_async.addons.model.rollout import Event, Frozen, Rollout, Seen
from ocm_async.addons.model.selection import Selection
from ocm_async.addons.model.view import AddOnView, Notice, PlacementView
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import Key, UnreadableError
from ocm_async.apis.base.sharing import sharing
from ocm_async.apis.rollout import Evidence
from ocm_async.memo import MIB
from ocm_async.runtime import Caches, Priority, note_priority, paced, wait_for_turn

# Most clusters of a group have equal statuses.
_shared: Callable[[ClusterStatus | None], ClusterStatus | None] = sharing(MIB)


class Fleet:
    """Turns the caches' objects into events for one `Rollout` for each placement.

    `refresh` visits the whole fleet only if a plan has changed, and otherwise just the clusters of
    the decisions that have. `observe` costs the same at any size. Times are those of the wall
    clock, as in conditions.
    """

    cma: ClusterManagementAddOn  # as of the last refresh

    def __init__(self, report_reads_works_of: Callable[[str], bool] | None = None) -> None:
        """A report reads no Lease, and the works of few clusters if any."""
        self.planner = Planner()
        self.observer = Observer(report_reads_works_of or (lambda cluster: True))
        self.rollouts: list[Rollout] = []
        self.ready = False  # every cluster has been visited
        # Clusters whose keys ran while it was not, with the priority at which they ran.
        self.deferred: dict[str, Priority] = {}
        # Clusters whose keys are to run. Those that are admitted, or need repair, go first.
        self.admitted: list[str] = []
        self.woken: dict[str, Priority] = {}
        # Online clusters that have completed, and on which the add-on is not available now.
        self.unhealthy: set[str] = set()
        self._is_operator = report_reads_works_of is None
        self._selections: dict[Key, Selection] = {}

    async def refresh(
        self, cma: ClusterManagementAddOn, caches: Caches, now: float, waits: Waits, restoring: bool
    ) -> None:
        self.planner.note_evidence(cma, self.rollouts)
        touched = self._follow_decisions(cma, caches, now)
        plans = self.planner.plans(cma, self._selections, caches, now, waits, restoring)
        self.cma, self.observer.hashes, self.observer.gated = cma, self.planner.hashes, cma.gated
        earlier, record = self.rollouts, self.planner.record
        wanted = [
            (plan, Evidence() if plan.settled else entry_of(record, plan.name).evidence)
            for plan, _ in plans
        ]
        if wanted != [(it.plan, it.evidence) for it in earlier] or not self.ready:
            self.rollouts = [Rollout(*it, needs_leases=self._is_operator) for it in wanted]
            self.observer.refused.clear()
            installed = (it.namespace for it in caches.cached(ADDONS).named(cma.name).readable)
            failed = (it.cluster for _, each in wanted for it in each.failures)
            touched.update(
                *self._selections.values(), installed, failed, *(it.vanished for _, it in wanted)
            )
            if not self.ready:
                self.wake(touched, Priority.BACKLOG)  # they probably need no write
            if self._is_operator and not self.ready:
                self.admitted += [
                    it
                    async for it in paced(sorted(touched))
                    if _lacks_works(Key(it, cma.name), caches)
                ]
        starting, self.ready = not self.ready, False
        events: list[list[Event]] = [[Frozen(freeze)] for _, freeze in plans]
        before = {}
        while touched or self.deferred:
            for cluster, priority in self.deferred.items():
                note_priority(self.woken, cluster, priority)
            batch, touched, self.deferred = touched.union(self.deferred), set(), {}
            async for cluster in paced(sorted(batch)):
                before[cluster] = _phases(cluster, earlier)
                for own, seen in zip(events, self._look(cluster, caches, now), strict=True):
                    own.append(seen)
            if len(batch) >= LARGE_PLACEMENT:
                await wait_for_turn()
        self.ready = True
        for rollout, own in zip(self.rollouts, events, strict=True):
            self.step(rollout, own, now)
            self.wake(rollout.stages.clusters[Phase.PROGRESSING] if starting else ())
        silent = is_template_addon(cma) and len(before) >= LARGE_PLACEMENT  # see waits_in_silence
        changed = (it for it, old in before.items() if old != _phases(it, self.rollouts))
        self.wake(changed, Priority.BACKLOG if silent else Priority.URGENT)

    def wake(self, clusters: Iterable[str], priority: Priority = Priority.URGENT) -> None:
        for cluster in clusters:
            note_priority(self.woken, cluster, priority)

    def observe(self, cluster: str, caches: Caches, now: float) -> Rollout | None:
        """Report one cluster, and return the rollout whose configs it gets."""
        for rollout, seen in zip(self.rollouts, self._look(cluster, caches, now), strict=True):
            self.step(rollout, [seen], now)
        return self.rollout_of(cluster)

    def step(self, rollout: Rollout, events: Iterable[Event], now: float) -> None:
        step = rollout.step(events, now)
        self.admitted += step.admitted
        self.wake(step.moved)

    def rollout_of(self, cluster: str) -> Rollout | None:
        for rollout in reversed(self.rollouts):
            if (status := rollout.stages.statuses.get(cluster)) and status.group != UNSELECTED:
                return rollout
        return None

    def judge_of(self, cluster: str) -> Rollout | None:
        """Return the rollout that counts a cluster, which it may do after the cluster has left."""
        counting = (it for it in reversed(self.rollouts) if cluster in it.stages.statuses)
        return self.rollout_of(cluster) or next(counting, None)

    def next_timer(self) -> float:
        return min((it.next_timer() for it in self.rollouts), default=math.inf)

    def view(self) -> AddOnView:
        warnings = [Notice(it, "UnknownAnnotation") for it in unknown_annotations(self.cma)]
        return AddOnView([self.view_of(it) for it in self.rollouts], warnings)

    def view_of(self, rollout: Rollout) -> PlacementView:
        selection = self._selections.get(rollout.plan.placement) if rollout.plan.placement else None
        return PlacementView(self.cma.name, rollout, self.planner.record, selection)

    def _follow_decisions(
        self, cma: ClusterManagementAddOn, caches: Caches, now: float
    ) -> set[str]:
        keys = [ref.key for ref in placement_refs(cma)]
        self._selections = {key: self._selections.get(key) or Selection() for key in keys}
        touched: set[str] = set()
        for key, selection in self._selections.items():
            found = placements.decisions_of(key, caches.cached(placements.DECISIONS)).readable
            exists = caches.cached(placements.PLACEMENTS).entry(key)
            touched |= selection.update(found if exists else (), now)
        return touched

    def _look(self, cluster: str, caches: Caches, now: float) -> list[Seen]:
        """Return one event for each rollout. The last placement that selects a cluster has it."""
        key, plans = Key(cluster, self.cma.name), [it.plan for it in self.rollouts]
        offline = getattr(caches.cached(CLUSTER_STATES).entry(Key("", cluster)), "offline", None)
        groups = [self._group_of(key, plan.placement, caches) for plan in plans]
        own = max((at for at, group in enumerate(groups) if group is not None), default=None)
        statuses = []
        self.unhealthy.discard(cluster)
        addon = caches.cached(ADDONS).entry(key)
        if own is not None and not offline and isinstance(addon, ManagedClusterAddOn):
            self.unhealthy.update([cluster] * has_fallen_ill(addon))
        for at, (plan, group) in enumerate(zip(plans, groups, strict=True)):
            if group is None:  # an outage may also have left it to an earlier placement
                left = plan.placement and (own is None or (own < at and offline))
                status = self.observer.status_if_exposed(key, plan, caches, now) if left else None
            elif at == own:
                status = self.observer.status(key, plan, group, plans[at + 1 :], caches, now)
            else:
                status = ClusterStatus(group, Phase.TAKEN)
            statuses.append(Seen(cluster, _shared(status), offline))
        return statuses

    def _group_of(self, key: Key, placement: Key | None, caches: Caches) -> int | None:
        if placement:
            return self._selections[placement].group_of(key.namespace)
        return 0 if caches.cached(ADDONS).entry(key) else None


def _lacks_works(key: Key, caches: Caches) -> bool:
    """At the start, such a cluster goes ahead of the thousands that only need checking."""
    addon = caches.cached(ADDONS).entry(key)
    with suppress(UnreadableError):
        return (
            isinstance(addon, ManagedClusterAddOn)
            and is_complete(addon)
            and not works_of(addon, caches)
        )
    return False


def _phases(cluster: str, rollouts: list[Rollout]) -> list[tuple[Key | None, Phase]]:
    found = ((it.plan.placement, it.stages.statuses.get(cluster)) for it in rollouts)
    return [(placement, status.phase) for placement, status in found if status]


def spec_of(cma: ClusterManagementAddOn) -> object:
    """Return all that users have asked of an add-on's rollouts."""
    asked = cma.strategy, cma.placements, cma.default_configs, cma.annotations
    return cma.uid, cma.managed, cma.paused, asked
