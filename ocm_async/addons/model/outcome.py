"""One MCA in a rollout: the phase that it is in, and the status that it should have. All pure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ocm_async.addons.hub import works
from ocm_async.addons.hub.works import CONFIGURED, PROGRESSING, UNHEALTHY_BEFORE
from ocm_async.addons.model import revision as references
from ocm_async.addons.model.revision import Wanted
from ocm_async.addons.model.rollout import Member, Phase
from ocm_async.addons.model.strategy import Strategy, Type
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.meta import (
    Condition,
    Conditions,
    find_condition,
    timestamp,
    with_condition,
    without_condition,
)
from ocm_async.apis.work import ManifestWork

IS_CONFIGURED = Condition(
    type=CONFIGURED,
    status="True",
    reason="ConfigurationsConfigured",
    message="Configurations configured",
)
NOT_CONFIGURED = Condition(
    type=CONFIGURED,
    status="False",
    reason="ConfigurationsNotConfigured",
    message="Configurations updated and not configured yet",
)
_WAS_UNHEALTHY = Condition(
    type=UNHEALTHY_BEFORE,
    status="True",
    reason="AlreadyUnhealthy",
    message="It was unhealthy before it got these configs, so a failure is not held against them.",
)
RELAPSED = Condition(
    type="Relapsed",
    status="True",
    reason="UnhealthyAfterCompletion",
    message="Its deadline runs from here until it has been healthy for minSuccessTime.",
)


@dataclass(slots=True, kw_only=True)
class Situation:
    """All that is known of one MCA, apart from the other members."""

    addon: ManagedClusterAddOn  # as stored, with the hashes of its own configs brought up to date
    wanted: Wanted | None  # None leaves its configs as they are
    works: Sequence[ManifestWork] = ()
    gated: bool = False
    rolls_back: bool = False
    soak: float = 0.0
    paused: bool = False
    offline: bool = False
    online_since: float = -math.inf
    resumed_at: float = -math.inf  # after a pause

    @property
    def guarded(self) -> bool:
        """A gate or a rollback must not blame a version unjustly."""
        return self.gated or self.rolls_back

    @property
    def waiting(self) -> bool:
        references_ = self.addon.config_references
        return self.wanted is not None and not references.agree(references_, self.wanted)


def unadmitted_status(it: Situation, now: float) -> ManagedClusterAddOn:
    addon, moment = it.addon, _text(now)
    if it.wanted is not None:
        configured = NOT_CONFIGURED if it.waiting else IS_CONFIGURED
        conditions = with_condition(addon.conditions, configured, moment)
        addon = addon if conditions is addon.conditions else replace(addon, conditions=conditions)
    addon = works.with_progress(addon, it.works, gated=it.gated, now=moment)
    conditions = _with_clocks(addon, it, now)
    return addon if conditions is addon.conditions else replace(addon, conditions=conditions)


def _with_clocks(addon: ManagedClusterAddOn, it: Situation, now: float) -> Conditions:
    """Store when its deadline began, where `Progressing` alone would mislead the next leader."""
    conditions, progress = addon.conditions, find_condition(addon.conditions, PROGRESSING)
    if progress is None or progress.reason != PROGRESSING:
        soaked = relapse_ends(addon, it, now) <= now
        return without_condition(conditions, RELAPSED.type) if soaked else conditions
    if _since(progress, now) < it.resumed_at and not it.waiting:
        conditions = without_condition(conditions, RELAPSED.type)
        conditions = with_condition(conditions, progress, _text(now), renew=True)
    # Each crash and recovery renews `Progressing`, so a crash loop would never time out by it.
    if it.gated and it.soak and references.are_applied(addon.config_references):
        conditions = with_condition(conditions, RELAPSED, _text(now))
    return conditions


def relapse_ends(addon: ManagedClusterAddOn, it: Situation, now: float) -> float:
    """When it will have been healthy for long enough, if it has relapsed and recovered."""
    progress = find_condition(addon.conditions, PROGRESSING)
    recovered = progress and progress.reason == works.COMPLETED.reason
    relapsed = find_condition(addon.conditions, RELAPSED.type)
    return _since(progress, now) + it.soak if relapsed and recovered else math.inf


def admitted(it: Situation, strategy: Strategy, now: float) -> ManagedClusterAddOn:
    """With the wanted references. Its progress is then to be judged by `after_admission`."""
    addon = it.addon
    merged = references.admitted_references(it.wanted or {}, addon.config_references)
    if it.gated and merged and references.are_applied(merged):
        # Dropping a config, or undoing an edit, must pass the gate like any other change.
        merged = (replace(merged[0], applied=None), *merged[1:])
    conditions = with_condition(addon.conditions, IS_CONFIGURED, _text(now), renew=True)
    conditions = without_condition(without_condition(conditions, UNHEALTHY_BEFORE), RELAPSED.type)
    if it.guarded and _is_unhealthy(it, strategy, now):
        conditions = with_condition(conditions, _WAS_UNHEALTHY, _text(now))
    return replace(addon, config_references=merged, conditions=conditions)


def after_admission(addon: ManagedClusterAddOn, it: Situation, now: float) -> ManagedClusterAddOn:
    """Its deadline starts now, even if it was progressing before."""
    addon = works.with_progress(addon, it.works, gated=it.gated, now=_text(now))
    progress = find_condition(addon.conditions, PROGRESSING)
    assert progress is not None
    return replace(
        addon, conditions=with_condition(addon.conditions, progress, _text(now), renew=True)
    )


def member_of(it: Situation, group: int, strategy: Strategy, now: float) -> Member:
    addon = it.addon
    done = not it.waiting and references.are_applied(addon.config_references)
    if addon.deleting:
        return Member(group, Phase.TERMINATING)
    if done and not strategy.soak:
        return Member(group, Phase.SUCCEEDED)
    if it.waiting:
        return Member(group, _set_aside(it, strategy.type is not Type.ALL) or Phase.WAITING)
    # By what its works say now. After downtime, the stored status would show a false timeout.
    judged = works.with_progress(addon, it.works, gated=it.gated, now=_text(now))
    progress = find_condition(judged.conditions, PROGRESSING)
    reason = progress.reason if progress else None
    if done and reason == works.COMPLETED.reason:
        return Member(group, Phase.SOAKING, _since(progress, now) + strategy.soak, Phase.SUCCEEDED)
    if phase := _set_aside(it, True):
        return Member(group, phase)
    if reason == works.COMPLETED.reason:  # it keeps its slot until that is stored
        return Member(group, Phase.PROGRESSING)
    clock = progress if reason == PROGRESSING else find_condition(addon.conditions, CONFIGURED)
    clock = find_condition(addon.conditions, RELAPSED.type) or clock
    started = max(_since(clock, now), it.online_since, it.resumed_at)
    was_unhealthy = it.guarded and find_condition(addon.conditions, UNHEALTHY_BEFORE)
    excused = was_unhealthy or (it.rolls_back and _awaits_only_own_configs(addon))
    return Member(
        group,
        Phase.SOAKING if done else Phase.PROGRESSING,
        started + strategy.deadline,
        Phase.EXCUSED if excused else Phase.TIMED_OUT,
    )


def seconds_of(text: str | None, otherwise: float) -> float:
    try:
        return datetime.fromisoformat(text or "").timestamp()
    except ValueError:
        return otherwise


def _awaits_only_own_configs(addon: ManagedClusterAddOn) -> bool:
    """Then its failure says nothing of the placement's version."""
    awaited = {it.id for it in addon.config_references if it.applied != it.desired}
    return bool(awaited) and awaited <= {config.id for config in addon.configs}


def _set_aside(it: Situation, also_offline: bool) -> Phase | None:
    if it.paused:
        return Phase.PAUSED
    return Phase.OFFLINE if also_offline and it.guarded and it.offline else None


def _is_unhealthy(it: Situation, strategy: Strategy, now: float) -> bool:
    addon = it.addon
    if not addon.config_references:
        return False
    if not references.are_applied(addon.config_references):
        progress = find_condition(addon.conditions, PROGRESSING)
        return _since(progress, now) + strategy.deadline <= now
    return works.is_known_unhealthy(addon, it.works)


def _since(condition: Condition | None, now: float) -> float:
    """Its time is cut to whole seconds, and no soak or deadline may end early."""
    return seconds_of(condition.last_transition_time if condition else None, now) + 1


def _text(moment: float) -> str:
    return timestamp(datetime.fromtimestamp(moment, UTC))
