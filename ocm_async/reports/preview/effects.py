"""What an edit does to one add-on's clusters, if every one of them takes it well.

The waves come from the rollout's own machine, run to its end, and the diffs from the template
controller's own rendering. Each distinct pair of inputs is rendered once.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson

from ocm_async import clock
from ocm_async.addons.controllers.fleet import status as progression
from ocm_async.addons.hub import configs
from ocm_async.addons.hub.desired import Hashes
from ocm_async.addons.hub.fleet import Fleet, Lane
from ocm_async.addons.hub.sources import ADDONS, CMAS
from ocm_async.addons.model import revision as references
from ocm_async.addons.model.rollout import BUSY, Member, Phase
from ocm_async.addons.render.manifests import Recipe, render
from ocm_async.addons.render.works import BAD_INPUT, recipe_of
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import ConfigId, ConfigReferences
from ocm_async.apis.base.record import Key
from ocm_async.apis.work import ManifestWork
from ocm_async.kube.resource import Json
from ocm_async.reports.diff import diff_lines
from ocm_async.reports.failures import CLUSTER, anonymous
from ocm_async.reports.rollouts import fleet_of, title_of
from ocm_async.runtime import Action, Caches
from ocm_async.runtime.intents import Change


class Wave(NamedTuple):
    placement: Key | None  # None outside any placement's rollout
    groups: list[str]
    clusters: list[str]


class Diff(NamedTuple):
    clusters: list[str]
    lines: tuple[str, ...]


@dataclass
class Effect:
    """On one add-on, or one wrapper."""

    title: str
    gain: list[str] = field(default_factory=list)
    lose: list[str] = field(default_factory=list)
    change: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)  # they would lose it, but for the brake
    waves: list[Wave] = field(default_factory=list)
    not_reached: dict[str, list[str]] = field(default_factory=dict)  # by reason
    diffs: list[Diff] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: dict[str, list[str]] = field(default_factory=dict)  # clusters, by what fails

    def narrow_to(self, cluster: str) -> None:
        """The waves stay, so that its own keeps its number."""
        lists = [self.gain, self.lose, self.change, self.held]
        lists += [*self.not_reached.values(), *self.errors.values()]
        lists += [it.clusters for it in self.waves] + [it.clusters for it in self.diffs]
        for clusters in lists:
            clusters[:] = [cluster] if cluster in clusters else []
        self.diffs = [it for it in self.diffs if it.clusters]
        self.errors = {text: it for text, it in self.errors.items() if it}
        self.not_reached = {text: it for text, it in self.not_reached.items() if it}


class Sides(NamedTuple):
    before: Caches
    after: Caches  # with the edits, and with the instances that would be installed
    edited: Set[ConfigId]  # in place


async def add_rollouts(effect: Effect, sides: Sides) -> None:
    cma = sides.after.cached(CMAS).get(Key("", effect.title))
    if cma is None or not cma.managed:
        effect.warnings.append("no add-on manager rolls it out, so its configs are not followed")
        return
    now, differ = clock.wall(), _Differ(sides, effect)
    fleet = await fleet_of(cma, sides.after, now)
    for lane in fleet.lanes:
        troubles = progression.troubles(lane, fleet, Hashes(cma, sides.after))
        effect.warnings += [message for _, message in troubles]
        touched = {it for it in lane.rollout.members if differ.compare(it, lane, fleet)}
        _add_waves(effect, lane, fleet, touched, now)
    effect.change = sorted({it for each in differ.diffs.values() for it in each} - {*effect.gain})
    found = (Diff(sorted(clusters), lines) for lines, clusters in differ.diffs.items())
    effect.diffs = sorted(found, key=lambda it: (-len(it.clusters), it.clusters))
    effect.warnings = list(dict.fromkeys(effect.warnings))


def _add_waves(effect: Effect, lane: Lane, fleet: Fleet, touched: set[str], now: float) -> None:
    goal, rollout = lane
    # What is no change of an add-on's configs, such as its gate, waits for no slot.
    staged = (Phase.WAITING, Phase.PAUSED, Phase.OFFLINE)
    if at_once := sorted(it for it in touched if rollout.members[it].phase not in staged):
        effect.waves.insert(0, Wave(None, [], at_once))
    while not goal.frozen:
        admitted = rollout.admit(now)
        if clusters := sorted(admitted):
            groups = sorted({rollout.members[it].group for it in clusters})
            titles = [fleet.group_title(lane, it) for it in groups] if goal.placement else []
            effect.waves.append(Wave(goal.placement, titles, clusters))
        if not (busy := [it for phase in BUSY for it in rollout.clusters[phase]]):
            break
        for cluster in busy:
            rollout.put(cluster, Member(rollout.members[cluster].group, Phase.SUCCEEDED), now)
    for phase in staged:
        if left := sorted(touched & rollout.clusters[phase]):
            why = fleet.why_waiting(lane) if phase is Phase.WAITING else f"they are {phase}"
            effect.not_reached.setdefault(why, []).extend(left)


class _Differ:
    def __init__(self, sides: Sides, effect: Effect) -> None:
        self.diffs: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._sides = sides
        self._effect = effect
        self._rendered: dict[tuple[Recipe | None, Recipe | None], list[str]] = {}

    def compare(self, cluster: str, lane: Lane, fleet: Fleet) -> bool:
        """Whether this cluster would get anything new."""
        before, after, _ = self._sides
        key = Key(cluster, fleet.cma.name)
        old, new = before.cached(ADDONS).get(key), after.cached(ADDONS).get(key)
        if new is None or lane.rollout.members[cluster].phase in (Phase.TAKEN, Phase.TERMINATING):
            return False
        wanted = fleet.situation(new, lane.goal, after).wanted or {}
        new = replace(
            new, config_references=references.admitted_references(wanted, new.config_references)
        )
        had = {it.id: it.hash for it in old.config_references} if old else {}
        lines = [anonymous(it, cluster) for it in self._config_lines(had, wanted)]
        try:
            lines += self._manifest_lines(_usable_recipe(old, before), _recipe(new, after))
        except BAD_INPUT as error:
            self._effect.errors.setdefault(anonymous(str(error), cluster), []).append(cluster)
        if lines:
            self.diffs[tuple(lines)].append(cluster)
        return bool(lines)

    def _config_lines(self, had: references.Wanted, wanted: references.Wanted) -> Iterator[str]:
        yield from (f"- {title_of(it)}" for it in had if it not in wanted)
        for config, spec_hash in wanted.items():
            if config not in had:
                yield f"+ {title_of(config)}"
            elif had[config] != spec_hash or configs.comparable(config) in self._sides.edited:
                yield f"~ {title_of(config)} is edited in place"

    def _manifest_lines(self, old: Recipe | None, new: Recipe | None) -> list[str]:
        if old == new:
            return []
        if (old, new) not in self._rendered:
            self._effect.warnings += render(new, CLUSTER).warnings if new else ()
            before, after = _as_work(old), _as_work(new)
            self._rendered[old, new] = diff_lines(Change(Action.UPDATE, before, after, after))
        return self._rendered[old, new]


def _recipe(addon: ManagedClusterAddOn, caches: Caches) -> Recipe | None:
    inputs = configs.inputs_of(addon, caches)
    return recipe_of(addon, inputs, caches) if inputs else None


def _usable_recipe(addon: ManagedClusterAddOn | None, caches: Caches) -> Recipe | None:
    """An edit may be the very one that mends it."""
    try:
        recipe = _recipe(addon, caches) if addon else None
        return recipe if recipe and render(recipe, CLUSTER) else None
    except BAD_INPUT:
        return None


def _as_work(recipe: Recipe | None) -> ManifestWork:
    """All that a cluster gets, in the one shape whose Secrets a diff hides."""
    spec: Json = {}
    if recipe:
        rendering = render(recipe, CLUSTER)
        bodies = [it.body for it in (*rendering.manifests, *rendering.hooks)]
        spec = {"workload": {"manifests": bodies}, **rendering.options}
        if registration := orjson.loads(recipe.template.spec).get("registration"):
            spec["registration"] = registration
    return ManifestWork(name="", spec=spec)


def rehashed(cma: ClusterManagementAddOn, hashes: Mapping[ConfigId, str]) -> ClusterManagementAddOn:
    """As an add-on that hashes its own configs would store it, once it has seen these edits."""

    def renewed(stored: ConfigReferences) -> ConfigReferences:
        return references.as_references(
            {it.id: hashes.get(it.id, it.hash) for it in stored}, stored
        )

    entries = (
        replace(it, config_references=renewed(it.config_references)) for it in cma.progressions
    )
    return replace(
        cma, default_references=renewed(cma.default_references), progressions=tuple(entries)
    )
