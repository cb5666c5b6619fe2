"""The rollout's step on one cluster: tell the fleet how it stands, and store what it is given."""

import math
from dataclasses import dataclass, replace

from ocm_async import clock
from ocm_async.addons.controllers.fleet import snapshots
from ocm_async.addons.controllers.fleet.rollouts import Waitlist, wake
from ocm_async.addons.controllers.keys import FleetKey
from ocm_async.addons.hub import configs, unknown_fields
from ocm_async.addons.hub.fleet import Fleet, spec_of
from ocm_async.addons.hub.misspellings import unknown_annotations
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS
from ocm_async.addons.model import conditions
from ocm_async.addons.model.outcome import BUSY, HELD, RELAPSED, Observed, Phase, current_progress
from ocm_async.addons.model.plan import Plan
from ocm_async.addons.model.progress import COMPLETED, PROGRESSING
from ocm_async.addons.model.record import revision_of
from ocm_async.addons.model.revision import ConfigHashes, hashes_in, with_own
from ocm_async.addons.model.rollout import Rollout
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import ConfigReference
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedClusterState
from ocm_async.apis.meta import find_condition
from ocm_async.runtime import ApiError, Conflict, Context, Failure, Priority, Update, note_priority

# Seconds for which a step on the way to completion goes unreported. A healthy cluster passes it.
STEP_WAIT = 3.0
_CLUSTERS_PER_STEP_WAIT, _LONGEST_STEP_WAIT = 30, 300.0
RECOUNT_DELAY = 1.0  # seconds; one run of the fleet's key then serves many clusters


def managed_cma(ctx: Context) -> ClusterManagementAddOn | None:
    cma = ctx.cached(CMAS).entry(Key("", ctx.key.name))
    if isinstance(cma, ClusterManagementAddOn) and cma.managed:
        return cma
    ctx.note("the add-on has no managed ClusterManagementAddOn")
    return None


def take_turn(cma: ClusterManagementAddOn, ctx: Context) -> "Turn | None":
    """Report the cluster to its fleet. Return None if the fleet has yet to take in the spec."""
    key = FleetKey.ROLLOUTS.of(cma.name)
    fleet, waitlist = ctx.state_of(key, Fleet), ctx.state_of(key, Waitlist)
    if fleet is None or waitlist is None:
        return None
    if not fleet.ready or (cma is not fleet.cma and spec_of(cma) != spec_of(fleet.cma)):
        note_priority(fleet.deferred, ctx.key.namespace, ctx.priority)
        ctx.enqueue(key, priority=Priority.LIVE)
        return None
    turn = Turn(fleet, waitlist, ctx)
    turn.begin()
    return turn


@dataclass
class Turn:
    """One reconcile's dealings with the fleet. Other keys change the fleet at any `await`."""

    fleet: Fleet
    waitlist: Waitlist
    ctx: Context
    _writes: int = 0  # of this reconcile, at the last report

    @property
    def _cluster(self) -> str:
        return self.ctx.key.namespace

    def begin(self) -> None:
        observer = self.fleet.observer
        observer.refused.discard(self._cluster)
        self._observe(wakes_itself=False)
        # Unless it still has its slot, it tries no more to store its last admission.
        if self._cluster in observer.sending and not self._has_slot():
            del observer.sending[self._cluster]
            self._observe(wakes_itself=False)

    async def with_new_configs(self, addon: ManagedClusterAddOn) -> ManagedClusterAddOn | None:
        """Return the MCA as it is to be stored, if it is to have other configs."""
        self._warn_of_the_unknown(addon)
        if addon.deleting:
            return None
        it = self._observed(addon)
        if it.window and it.window.problem:
            self.ctx.warn("BadGate", f"on ManagedCluster {self._cluster}, {it.window.problem}")
        plan, wanted = self._plan(), self._configs_for(it)
        changes = wanted != hashes_in(addon.config_references)
        # A restored MCA has them from its works, which do not tell their order.
        if changes and (revision := revision_of(self.fleet.planner.record, wanted, addon)):
            wanted = with_own(revision.hashes, addon, wanted.__getitem__)
        after = conditions.given(it, wanted, plan, clock.wall()) if changes else addon
        if changes and self._has_slot() and plan:
            self.fleet.observer.sending[self._cluster] = plan.target
        has_own = addon.configs and configs.is_template_addon(self.fleet.cma)
        if has_own and (error := await snapshots.take_own(after, self.ctx)):
            self._settle(error)
            return None
        return self._with_generations(after) if changes else None

    async def store(
        self, addon: ManagedClusterAddOn, given: ManagedClusterAddOn
    ) -> ManagedClusterAddOn | None:
        """Return the MCA as it has been stored, or None if that has failed."""
        given = conditions.with_first_progress(self._observed(given), self._plan(), clock.wall())
        # On this very version: another could be paused, or want other configs.
        outcome = await self.ctx.converge(Update(ADDONS, addon, given, self._why_given()))
        self._settle(outcome.error)
        return None if outcome.error else outcome.object

    def report(self, unrenderable: str | None = None) -> None:
        """Tell the fleet what this reconcile has changed or found, if anything."""
        known, cluster = self.fleet.observer.unrenderable, self._cluster
        before = known.get(cluster)
        if unrenderable and (addon := self.ctx.cached(ADDONS).get(self.ctx.key)):
            known[cluster] = hashes_in(addon.config_references), unrenderable
        elif unrenderable == "":
            known.pop(cluster, None)
        if before != known.get(cluster) or self._writes != self._count_writes():
            self._observe(wakes_itself=True)

    def with_status(self, addon: ManagedClusterAddOn) -> ManagedClusterAddOn:
        """Set the rollout's conditions. It is pure, but for the clock."""
        rollout, judge = self.fleet.rollout_of(self._cluster), self.fleet.judge_of(self._cluster)
        active = rollout is not None and rollout.is_active and not self._has_slot()
        # A new MCA's first report goes with its admission.
        if addon.deleting or not self.fleet.ready or not (active or addon.conditions):
            return addon
        it, now = self._observed(addon), clock.wall()
        if it.due != hashes_in(addon.config_references):
            return addon
        silent = conditions.waits_in_silence(it, rollout.stages.selected if rollout else 0)
        if silent and not addon.conditions:
            return addon
        if active and not silent:
            it.addon = conditions.with_configured(it, now)
        status = judge.stages.statuses[self._cluster] if judge else None
        after = conditions.with_outcome(it, self._plan(), status, now)
        return addon if after is addon else self._with_generations(after)

    def must_write(self, stored: ManagedClusterAddOn, wanted: ManagedClusterAddOn) -> bool:
        self.ctx.note(self.reason())
        if find_condition(wanted.conditions, RELAPSED):
            plan, now = self._plan(), clock.wall()
            ends = conditions.relapse_ends(
                wanted, plan, current_progress(self._observed(wanted), plan), now
            )
            if ends < math.inf:
                self.ctx.requeue_after(ends - now)
        if wanted is stored:
            return False
        return not (
            _is_passing_step(stored, wanted) and self.ctx.debounce("progress", self._step_wait())
        )

    def reason(self) -> str:
        if (rollout := self.fleet.rollout_of(self._cluster)) is None:
            return "no placement selects its cluster, so its configs are left as they are"
        phase = rollout.stages.statuses[self._cluster].phase
        if phase in HELD and not rollout.freeze:
            return self.fleet.view_of(rollout).why_held(self._cluster)
        if rollout.freeze or phase is Phase.WAITING:
            return self.fleet.view_of(rollout).why_waiting(names=False)
        return f"the cluster is {phase} in the rollout of {rollout.plan.title}"

    def _configs_for(self, it: Observed) -> ConfigHashes:
        rollout = self.fleet.rollout_of(self._cluster)
        self.waitlist.for_stable.discard(self._cluster)
        if rollout is None:
            return it.due
        if self._has_slot():
            return it.target
        if not rollout.is_active:
            note_priority(self.waitlist.for_activity, self._cluster, self.ctx.priority)
        elif it.waiting and not it.unready_prerequisite:
            if rollout.gives_stable(self._cluster) and rollout.plan.stable is not None:
                return with_own(rollout.plan.stable, it.addon, it.target.__getitem__)
            if not it.due or rollout.stages.statuses[self._cluster].is_broken:
                self.waitlist.for_stable.add(self._cluster)
        return it.due

    def _has_slot(self) -> bool:
        rollout = self.fleet.rollout_of(self._cluster)
        return (
            rollout is not None
            and rollout.is_open
            and self._cluster in rollout.stages.clusters[Phase.ADMITTED]
        )

    def _settle(self, error: Failure | None) -> None:
        """Keep the slot of an admission that may have been stored, as after any 5xx."""
        observer = self.fleet.observer
        refused = isinstance(error, ApiError) and error.status < 500
        if error and not refused:
            return
        was_admission = observer.sending.pop(self._cluster, None) is not None
        if was_admission and refused and not isinstance(error, Conflict):
            observer.refused.add(self._cluster)
            self._observe(wakes_itself=False)

    def _observe(self, wakes_itself: bool) -> None:
        fleet, cluster, now = self.fleet, self._cluster, clock.wall()
        self._writes = self._count_writes()
        if not fleet.ready:
            note_priority(fleet.deferred, cluster, self.ctx.priority)
            return
        was_unhealthy = cluster in fleet.unhealthy
        before = [(it.stages.statuses.get(cluster), _needs_fleet(it)) for it in fleet.rollouts]
        fleet.observe(cluster, self.ctx, now)
        after = [(it.stages.statuses.get(cluster), _needs_fleet(it)) for it in fleet.rollouts]
        if before != after or fleet.admitted or was_unhealthy != (cluster in fleet.unhealthy):
            at_once = [it[1] for it in before] != [it[1] for it in after]
            delay = 0.0 if at_once else max(0.0, min(RECOUNT_DELAY, fleet.next_timer() - now))
            priority = Priority.EMERGENCY if at_once else Priority.LIVE
            self.ctx.enqueue(FleetKey.ROLLOUTS.of(fleet.cma.name), after=delay, priority=priority)
        wake(fleet, self.ctx, but="" if wakes_itself else cluster)

    def _count_writes(self) -> int:
        return sum(outcome.change is not None for outcome in self.ctx.outcomes)

    def _plan(self) -> Plan | None:
        judge = self.fleet.judge_of(self._cluster)
        return judge.plan if judge else None

    def _observed(self, addon: ManagedClusterAddOn) -> Observed:
        return self.fleet.observer.observed(addon, self._plan(), self.ctx, clock.wall())

    def _why_given(self) -> str:
        plan = self._plan()
        if plan is None or self._cluster not in self.fleet.observer.sending:
            return (
                "needs no slot for its own configs, "
                "those of its ManifestWorks or the stable revision"
            )
        return f"{plan.title} is rolled back" if plan.rolled_back else f"admitted by {plan.title}"

    def _step_wait(self) -> float:
        """A large wave is slow by its size alone. But a step must be seen well before a timeout."""
        if (rollout := self.fleet.rollout_of(self._cluster)) is None:
            return STEP_WAIT
        for_wave = STEP_WAIT * max(1, rollout.stages.count(*BUSY) / _CLUSTERS_PER_STEP_WAIT)
        return min(for_wave, _LONGEST_STEP_WAIT, rollout.plan.strategy.deadline / 10)

    def _with_generations(self, addon: ManagedClusterAddOn) -> ManagedClusterAddOn:
        """They go along with a write that is needed anyway, and never cause one."""

        def observed(it: ConfigReference) -> ConfigReference:
            found = configs.find_config(it.id, self.ctx) if it.kind in configs.HASHED else None
            return (
                replace(it, generation=found.generation) if found and found.hash == it.hash else it
            )

        if not configs.is_template_addon(self.fleet.cma):
            return addon
        return replace(addon, config_references=tuple(map(observed, addon.config_references)))

    def _warn_of_the_unknown(self, addon: ManagedClusterAddOn) -> None:
        for found in (addon, self.ctx.cached(CLUSTER_STATES).entry(Key("", self._cluster))):
            if isinstance(found, ManagedClusterAddOn | ManagedClusterState):
                for message in unknown_annotations(found):
                    self.ctx.warn("UnknownAnnotation", message)
        for message in unknown_fields.of_instance(addon, self.ctx):
            self.ctx.warn("UnknownField", f"{message}; {unknown_fields.REMEDY}")


def _needs_fleet(rollout: Rollout) -> object:
    """Return what the fleet's key must act on at once. Counts can wait."""
    ends = rollout.is_complete, rollout.has_passed, rollout.obstacle, rollout.awaited_stage
    return rollout.is_recorded, bool(rollout.unconfirmed), ends


def _is_passing_step(stored: ManagedClusterAddOn, wanted: ManagedClusterAddOn) -> bool:
    """Return whether all that changes is how far from complete its works are."""
    old, new = (find_condition(it.conditions, PROGRESSING) for it in (stored, wanted))
    if old is None or new is None or COMPLETED.reason in (old.reason, new.reason):
        return False
    others = [[it for it in each.conditions if it.type != old.type] for each in (stored, wanted)]
    same = others[0] == others[1] and stored.config_references == wanted.config_references
    return same and new.reason == PROGRESSING
