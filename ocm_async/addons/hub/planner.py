"""Bring an add-on's record in line with its spec, and derive each placement's plan from both."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from ocm_async.addons.hub import configs, inputs, works
from ocm_async.addons.hub.desired import Desired, Hashes, desired_of, stored_entry
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, ROLLOUTS
from ocm_async.addons.model import record as records
from ocm_async.addons.model import seed
from ocm_async.addons.model.outcome import since
from ocm_async.addons.model.plan import Cause, Freeze, Plan
from ocm_async.addons.model.progress import PROGRESSING, is_complete
from ocm_async.addons.model.revision import (
    ConfigHashes,
    are_applied,
    asked_rendering,
    has_template,
    hashes_in,
    hashes_on,
    in_order,
    is_on,
)
from ocm_async.addons.model.rollout import Rollout
from ocm_async.addons.model.selection import Mandatory, Selection
from ocm_async.addons.model.strategy import Strategy
from ocm_async.apis.addon import RETRY, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import DEPLOYMENT_CONFIG, TEMPLATE, ConfigId
from ocm_async.apis.base.record import Key, Unreadable, UnreadableError
from ocm_async.apis.meta import find_condition, seconds_of
from ocm_async.apis.rollout import RolloutRecord
from ocm_async.apis.work import AS_OCM, CORRECTED
from ocm_async.runtime import Caches

# Seconds for which a config may lack its hash: its object may be next in one `kubectl apply`, or
# the add-on's own controller may be about to hash it.
HASH_WAIT = 3.0

_RESTORING = "the add-on has just been restored, and other objects may be yet to come"

Waits = Callable[[float], bool]  # as `Context.waits`


class Planner:
    """Holds the record for one term. It is ahead of the stored one until that has been written."""

    hashes: Hashes  # as of the last `plans`

    def __init__(self) -> None:
        self.record = RolloutRecord()
        self.sent: RolloutRecord | None = None  # in our last write, which may have been stored
        self.may_store = False
        self.snapshot_error = ""
        self._stored: RolloutRecord | None = None
        self._own_revisions: set[int] = set()  # those that the stored record had when it was read
        self._seeded: set[Key | None] = set()
        self._rendering_known: set[str] = set()  # the placements whose works have been read
        self._unhashed_since: dict[ConfigId, float] = {}

    def plans(
        self,
        cma: ClusterManagementAddOn,
        selections: Mapping[Key, Selection],
        caches: Caches,
        now: float,
        waits: Waits,
        restoring: bool,
    ) -> list[tuple[Plan, Freeze | None]]:
        common = self._read(cma, caches, restoring)
        self.hashes = Hashes(cma, self.record, caches)
        wanted = [self._in_order(it) for it in desired_of(cma, selections, self.hashes, caches)]
        unhashed = {config for each in wanted for config, it in each.configs.items() if not it}
        self._unhashed_since = {it: self._unhashed_since.get(it, now) for it in unhashed}
        found = []
        for desired in wanted:
            selection = selections[desired.placement] if desired.placement else None
            self._follow_spec(cma, desired, now)
            if desired.placement not in self._seeded and not (desired.freeze or common):
                self._seed(cma, desired, selection, caches, now)
            self._note_rendering(cma.name, str(desired.placement or ""), caches)
            plan = self._plan(cma, desired, selection)
            self._note_counting_config(cma.name, plan.name, caches)
            freeze = desired.freeze or self._why_not_yet(plan, now, waits)
            if restoring and not (plan.settled or freeze):
                freeze = Freeze(Cause.TRANSIENT, _RESTORING)
            found.append(
                (plan, freeze if freeze and freeze.cause is Cause.MISTAKE else common or freeze)
            )
        self.record = records.pruned(self.record, {plan.name for plan, _ in found})
        return found

    def note_evidence(self, cma: ClusterManagementAddOn, rollouts: Iterable[Rollout]) -> None:
        for rollout in rollouts:
            if (update := self.record.revision(rollout.plan.update)) is None or update.ended:
                continue
            record = records.with_entry(self.record, rollout.plan.name, evidence=rollout.evidence)
            salt = f"{cma.uid} {cma.version}"
            self.record = records.with_retry_code(record, rollout.plan.name, salt)

    def conclude(
        self, cma: ClusterManagementAddOn, rollouts: Sequence[Rollout], now: float
    ) -> bool:
        """End each update that has passed or must be rolled back. Return whether there was one."""
        self.note_evidence(cma, rollouts)
        before = self.record
        for rollout in rollouts:
            if rollout.has_passed:
                self.record = records.completed(self.record, rollout.plan.name, now)
            elif rollout.must_roll_back:
                self.record = records.ended(
                    self.record, rollout.plan.name, records.ROLLED_BACK, now
                )
        return self.record is not before

    def _read(self, cma: ClusterManagementAddOn, caches: Caches, restoring: bool) -> Freeze | None:
        """Take up a record that we did not write. Return what freezes every placement."""
        found = caches.cached(ROLLOUTS).entry(cma.key)
        self.may_store = not isinstance(found, Unreadable) and bool(found or not restoring)
        if isinstance(found, Unreadable):
            return Freeze(Cause.MISTAKE, str(UnreadableError(found)))
        if found and found.spec not in (self._stored, self.sent):
            self.record, self._seeded, self._rendering_known = found.spec, set(), set()
            self._own_revisions = {it.number for it in found.spec.revisions}
            self.snapshot_error = found.status.snapshot_error
        self._stored = found.spec if found else None
        if not self.may_store:
            self.record = RolloutRecord()
            return Freeze(Cause.TRANSIENT, _RESTORING)
        if self.snapshot_error:
            return Freeze(Cause.MISTAKE, self.snapshot_error)
        return Freeze(Cause.PAUSE, "the ClusterManagementAddOn is paused") if cma.paused else None

    def _in_order(self, desired: Desired) -> Desired:
        entry = records.entry_of(self.record, str(desired.placement or ""))
        current = filter(None, map(self.record.revision, (entry.update, entry.stable)))
        return desired._replace(configs=in_order(desired.configs, [it.hashes for it in current]))

    def _follow_spec(self, cma: ClusterManagementAddOn, desired: Desired, now: float) -> None:
        name, retry = str(desired.placement or ""), cma.annotations.get(RETRY)
        record = seed.from_conditions(
            self.record, name, stored_entry(cma, desired.placement), desired.configs, now
        )
        change = self.hashes.last_change(desired.configs)
        self.record = records.with_desired(record, name, desired.configs, retry, change, now)

    def _seed(
        self,
        cma: ClusterManagementAddOn,
        desired: Desired,
        selection: Selection | None,
        caches: Caches,
        now: float,
    ) -> None:
        self._seeded.add(desired.placement)
        name, stored = str(desired.placement or ""), stored_entry(cma, desired.placement)
        if records.entry_of(self.record, name).update:
            addons = caches.cached(ADDONS).named(cma.name).readable
            chosen = [
                it for it in addons if not selection or selection.group_of(it.namespace) is not None
            ]
            running = list(_running(chosen, desired, caches, now))
            self.record = seed.from_clusters(
                self.record, name, stored, running, self._own_revisions, now
            )
        self._rendering_known.discard(name)

    def _note_rendering(self, addon: str, placement: str, caches: Caches) -> None:
        """Take it from the works, once. A frozen placement needs it too, for its repairs."""
        if placement in self._rendering_known:
            return
        self._rendering_known.add(placement)
        entry = records.entry_of(self.record, placement)
        for revision in filter(None, map(self.record.revision, (entry.stable, entry.update))):
            if revision.rendering and not asked_rendering(revision.hashes):
                others = [it.hashes for it in self.record.revisions if it.hashes != revision.hashes]
                shown = _rendering_in_works(addon, revision.hashes, others, caches)
                found = shown or revision.rendering
                self.record = records.with_revision(self.record, revision.number, rendering=found)

    def _plan(
        self, cma: ClusterManagementAddOn, desired: Desired, selection: Selection | None
    ) -> Plan:
        name = str(desired.placement or "")
        entry = records.entry_of(self.record, name)
        mandatory = Mandatory({}, {}, [])
        if selection:
            mandatory = selection.mandatory(desired.strategy.mandatory, entry.group_names)
        if not desired.freeze:
            self.record = records.with_entry(self.record, name, group_names=tuple(mandatory.names))
        self._note_default_template(cma, name)
        stable, update = (self.record.revision(it) for it in (entry.stable, entry.update))
        rolled_back = update is not None and update.result == records.ROLLED_BACK
        settling = update if rolled_back else None if update else stable
        no_way_back = "no other version is recorded as good"
        if stable and (why := self.hashes.why_unavailable(stable.hashes, desired.configs)):
            no_way_back = f"the last good {why}"
        elif stable:
            no_way_back = ""
        return Plan(
            placement=desired.placement,
            desired=desired.configs,
            stable=stable.hashes if stable else None,
            update=entry.update,
            began_at=seconds_of(update.began, 0.0) if update else math.inf,
            rolled_back=rolled_back,
            settled_at=seconds_of(settling.ended, 0.0) + 1 if settling else math.inf,
            no_way_back=no_way_back,
            # In a rollback, all go back at once.
            strategy=Strategy(deadline=desired.strategy.deadline)
            if rolled_back
            else desired.strategy,
            mandatory=mandatory.labels,
            missing_groups=mandatory.missing,
            gated=cma.gated,
            rolls_back=cma.rolls_back and desired.placement is not None,
        )

    def _note_default_template(self, cma: ClusterManagementAddOn, placement: str) -> None:
        """Record whose manifestConfigs each revision has, so that a rollback restores those too.

        They follow the default template for as long as the placement asks for that revision.
        """
        entry, default = records.entry_of(self.record, placement), self.hashes.default_template()
        self.record = records.with_revision(
            self.record, entry.update or entry.stable, default_template=default
        )
        stable = self.record.revision(entry.stable)
        if (
            stable
            and stable.result == records.FOUND
            and stable.number not in self._own_revisions
            and not stable.default_template
        ):
            own = next((it for it in stable.configs if it.id.kind == TEMPLATE), None)
            lender = default if configs.overrides_template(cma) else own
            self.record = records.with_revision(self.record, stable.number, default_template=lender)

    def _note_counting_config(self, addon: str, placement: str, caches: Caches) -> None:
        """Record once which of several AddOnDeploymentConfigs counts, for clusters that join."""
        entry = records.entry_of(self.record, placement)
        for revision in filter(None, map(self.record.revision, (entry.stable, entry.update))):
            several = sum(it.id.kind == DEPLOYMENT_CONFIG for it in revision.configs) > 1
            if several and revision.rendering and not revision.counting_config:
                holders = caches.cached(ADDONS).named(addon).readable
                shown = (
                    inputs.shown_by_works(it, caches)
                    for it in holders
                    if not it.configs and hashes_in(it.config_references) == revision.hashes
                )
                found = next(filter(None, shown), inputs.on_this_hub(caches))
                self.record = records.with_revision(
                    self.record, revision.number, counting_config=found
                )

    def _why_not_yet(self, plan: Plan, now: float, waits: Waits) -> Freeze | None:
        """Admitting with an empty hash would cost each cluster a second write."""
        for config, spec_hash in plan.target.items():
            if not spec_hash and waits(
                self._unhashed_since.get(config, -math.inf) + HASH_WAIT - now
            ):
                return Freeze(Cause.TRANSIENT, f"{config} has no hash yet")
        if plan.rolled_back:
            missing = plan.no_way_back
        else:
            missing = self.hashes.why_unavailable(plan.target, plan.desired) * has_template(
                plan.target
            )
        return Freeze(Cause.MISTAKE, missing) if missing else None


def _rendering_in_works(
    addon: str, revision: ConfigHashes, others: Sequence[ConfigHashes], caches: Caches
) -> str:
    """Return nothing if no work tells. After a hand-back, the works outdate the record.

    A cluster's own configs may have corrected it, or may hide which of the revisions it has.
    """
    found = ""
    for each in caches.cached(ADDONS).named(addon).readable:
        with suppress(UnreadableError):
            pinned = has_template(configs.own_configs(each))
            for work in () if pinned else works.works_of(each, caches):
                if not is_on(revision, held := hashes_on(work) or {}, each):
                    continue
                if work.corrected and not each.configs:
                    return CORRECTED
                if not (work.corrected or any(is_on(it, held, each) for it in others)):
                    found = AS_OCM
    return found


def _running(
    addons: Iterable[ManagedClusterAddOn], desired: Desired, caches: Caches, now: float
) -> Iterator[seed.Running]:
    for addon in addons:
        if getattr(caches.cached(CLUSTER_STATES).entry(Key("", addon.namespace)), "offline", False):
            continue
        try:
            held = works.configs_held(addon, works.works_of(addon, caches))
        except UnreadableError:
            held = {}
        completed_at = since(find_condition(addon.conditions, PROGRESSING), now) - 1
        # A version that the spec has left behind has no soak to serve.
        soak = desired.strategy.soak if is_on(desired.configs, held, addon) else 0.0
        soaked = not soak or (is_complete(addon) and completed_at + soak <= now)
        finished = are_applied(addon.config_references) and soaked
        if not addon.configs:
            yield seed.Running(held, finished and bool(held))
        elif not is_on(desired.configs, held, addon):
            yield seed.Running({}, False)
        elif held.keys() & desired.configs.keys():  # else it is pinned, and shows nothing
            yield seed.Running(desired.configs, finished)
