"""What each placement's members are to get, and how. It follows from the CMA and its configs."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

from ocm_async.addons.hub import configs, placements
from ocm_async.addons.hub.sources import ADDONS
from ocm_async.addons.model import record as rollback
from ocm_async.addons.model import revision as references
from ocm_async.addons.model import strategy
from ocm_async.addons.model.record import ON_FAILURE, Verdict
from ocm_async.addons.model.revision import Wanted
from ocm_async.addons.model.selection import Selection
from ocm_async.addons.model.strategy import BadOption, Strategy
from ocm_async.apis.addon import GATE, ClusterManagementAddOn
from ocm_async.apis.addon_configs import ConfigId, InstallProgression, PlacementRef
from ocm_async.apis.base.record import Key, UnreadableError
from ocm_async.apis.cluster import Placement
from ocm_async.runtime import Caches

_SWITCHES = {GATE: ("healthy",), ON_FAILURE: ("halt", "rollback")}


@dataclass(frozen=True, kw_only=True)
class Goal:
    placement: Key | None  # None for all the MCAs of an add-on that is installed by hand
    wanted: Wanted  # as the spec says
    target: Wanted  # the same, unless it has been rolled back
    strategy: Strategy = field(default_factory=Strategy)
    mandatory: Set[int] = frozenset()
    verdict: Verdict | None = None
    # Why its members' configs are left as they are. It is a mistake that someone must mend...
    problem: str = ""
    # ...or something that will pass.
    awaited: str = ""
    warning: str = field(default="", compare=False)

    @property
    def frozen(self) -> str:
        return self.problem or self.awaited

    @property
    def title(self) -> str:
        return f"placement {self.placement}" if self.placement else "the defaults"


class Hashes:
    """We hash for template add-ons only: another add-on may hash in a way of its own."""

    def __init__(self, cma: ClusterManagementAddOn, caches: Caches) -> None:
        self._ours = configs.is_template_addon(cma)
        self._stored = references.stored_hashes(cma)
        self._caches = caches

    def computed(self, config: ConfigId) -> str | None:
        """Empty if the object is missing, and None if it is not ours to hash. It may raise."""
        if not (self._ours and config.kind in configs.HASHED):
            return None
        found = configs.find_config(config, self._caches)
        return found.hash if found else ""

    def of(self, named: list[ConfigId]) -> tuple[Wanted, str]:
        """Also returns what could not be read. Such a config keeps its stored hash."""
        wanted, problem = {}, ""
        for config in named:
            try:
                computed = self.computed(config)
            except UnreadableError as error:
                computed, problem = None, str(error)
            wanted[config] = self._stored.get(config, "") if computed is None else computed
        return wanted, problem


def goals_of(
    cma: ClusterManagementAddOn, selections: Mapping[Key, Selection], caches: Caches
) -> list[Goal]:
    hashes, defaults = Hashes(cma, caches), references.defaults_of(cma)
    if not cma.by_placement:
        wanted, problem = hashes.of(references.overridden(defaults, ()))
        goal = Goal(
            placement=None,
            wanted=wanted,
            target=wanted,
            strategy=strategy.parse(None, gated=cma.gated),
            problem=_bad_switch(cma) or problem,
        )
        return [goal]
    goals: list[Goal] = []
    problem = awaited = ""  # of a placement whose clusters are unknown
    for ref in reversed(placement_refs(cma)):
        # It might take any cluster from the placements before it, so those are frozen with it.
        problem = _why_unknown(ref.key, caches) or problem
        if not problem and placements.is_undecided(ref.key, caches):
            awaited = f"the decisions of Placement {ref.key} are not all there yet"
        goal = _goal(cma, ref, selections[ref.key], hashes, caches)
        goals.append(replace(goal, problem=problem or goal.problem, awaited=awaited))
        problem = problem or _why_stranded(cma, ref, caches)
    return goals[::-1]


def placement_refs(cma: ClusterManagementAddOn) -> list[PlacementRef]:
    return list({ref.key: ref for ref in cma.placements}.values()) if cma.by_placement else []


def stored_entry(cma: ClusterManagementAddOn, placement: Key | None) -> InstallProgression | None:
    return next((entry for entry in cma.progressions if entry.key == placement), None)


def obstacle_to_rollback(good: Wanted | None, wanted: Wanted, hashes: Hashes) -> str:
    def hash_now(config: ConfigId) -> str | None:
        computed = hashes.computed(config)
        return wanted.get(config) if computed is None else computed

    try:
        return rollback.obstacle(None if good == wanted else good, hash_now)
    except UnreadableError as error:
        return str(error)


def _goal(
    cma: ClusterManagementAddOn,
    ref: PlacementRef,
    selection: Selection,
    hashes: Hashes,
    caches: Caches,
) -> Goal:
    wanted, unreadable = hashes.of(references.overridden(references.defaults_of(cma), ref.configs))
    problem = _bad_switch(cma) or selection.problem or unreadable
    goal = Goal(placement=ref.key, wanted=wanted, target=wanted, problem=problem)
    placement = caches.cached(placements.PLACEMENTS).entry(ref.key)
    try:
        parsed = strategy.parse(
            ref.rollout_strategy,
            getattr(placement, "clusters_per_group", 0),
            gated=cma.gated,
            rolls_back=rollback.rolls_back(cma),
        )
    except BadOption as error:
        parsed, goal = Strategy(), replace(goal, problem=problem or str(error))
    stored = stored_entry(cma, ref.key)
    if verdict := rollback.standing_verdict(cma, stored, wanted):
        good = rollback.known_good(stored)
        return replace(
            goal,
            target=good or wanted,
            strategy=Strategy(deadline=parsed.deadline),  # all go back at once
            verdict=verdict,
            problem=goal.problem or obstacle_to_rollback(good, wanted, hashes),
        )
    matches = {group: selection.matching(group) for group in parsed.mandatory}
    unmatched = [repr(it.group_name or it.group_index) for it in matches if not matches[it]]
    warning = f"mandatoryDecisionGroups names {', '.join(unmatched)}, but it has no such group"
    return replace(
        goal,
        strategy=parsed,
        mandatory=frozenset().union(*matches.values()),
        warning=warning if unmatched and selection.names else "",
    )


def _why_unknown(placement: Key, caches: Caches) -> str:
    try:
        if (found := caches.cached(placements.PLACEMENTS).get(placement)) is None:
            return f"installStrategy.placements names Placement {placement}, which does not exist"
        if found.error:
            return placements.why_undecided(placement, found.error)
        placements.decisions_of(placement, caches.cached(placements.DECISIONS)).complete()
    except UnreadableError as error:
        return str(error)
    return ""


def _why_stranded(cma: ClusterManagementAddOn, ref: PlacementRef, caches: Caches) -> str:
    """Whether it has lost its cluster sets while clusters still have configs that only it gives."""
    placement = caches.cached(placements.PLACEMENTS).entry(ref.key)
    if not (isinstance(placement, Placement) and placement.verdict in placements.UNBOUND):
        return ""
    others = [it for each in cma.placements if each.key != ref.key for it in each.configs]
    own = {it.id for it in ref.configs} - {it.id for it in (*others, *cma.default_configs)}
    addons = caches.cached(ADDONS).named(cma.name).readable if own else []
    if any(it.id in own for addon in addons for it in addon.config_references):
        return f"Placement {ref.key} is bound to no cluster set, but clusters have its configs"
    return ""


def _bad_switch(cma: ClusterManagementAddOn) -> str:
    """Its author wanted some protection, so nothing goes ahead without it."""
    for annotation, known in _SWITCHES.items():
        if (value := cma.annotations.get(annotation, known[0])) not in known:
            return (
                f"the annotation {annotation} is {value[:40]!r}, but must be {' or '.join(known)}"
            )
    return ""
