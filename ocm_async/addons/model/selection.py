"""The clusters that one Placement selects, by decision group."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ocm_async.apis.addon_configs import MandatoryGroup
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import (
    GROUP_INDEX_LABEL,
    GROUP_NAME_LABEL,
    DecisionGroup,
    PlacementDecision,
)
from ocm_async.apis.rollout import GroupName

_INDEX = re.compile(r"[0-9]{1,9}")


class Mandatory(NamedTuple):
    labels: dict[int, str]  # by group index: how the strategy names it, such as "canary" or "#0"
    missing: dict[str, str]  # by label: why no group matches
    names: list[GroupName]  # to be recorded


class Selection:
    """Follows a Placement's decisions, at a cost that depends on those that have changed."""

    def __init__(self) -> None:
        self.problem = ""  # why the groups cannot be trusted; the scheduler may be rewriting them
        self.names: dict[int, str] = {}
        self.regrouped_at = -math.inf  # when a cluster last came under another group's name
        self._last_names: dict[str, str] = {}  # a cluster may be in no decision for a moment
        self._decisions: dict[Key, PlacementDecision] = {}
        self._groups: dict[str, tuple[int, ...]] = {}  # a cluster that is moving can be in two

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def group_of(self, cluster: str) -> int | None:
        groups = self._groups.get(cluster)
        return min(groups) if groups else None

    def update(self, decisions: Sequence[PlacementDecision], now: float) -> set[str]:
        """Returns the clusters of the decisions that have changed, come or gone."""
        old, self._decisions = self._decisions, {each.key: each for each in decisions}
        touched: set[str] = set()
        for key, decision in self._decisions.items():
            if old.get(key) is decision:
                del old[key]
                continue
            touched.update(decision.clusters)
            group = (_index(decision) or 0,)  # one tuple serves all that are in no other decision
            for cluster in decision.clusters:
                self._groups[cluster] = self._groups.get(cluster, ()) + group
        for decision in old.values():
            touched.update(decision.clusters)
            for cluster in decision.clusters:
                left = list(self._groups.pop(cluster))
                left.remove(_index(decision) or 0)
                if left:
                    self._groups[cluster] = tuple(left)
        self.problem = self._read_groups()
        for cluster in touched & self._groups.keys():
            name = self.names.get(min(self._groups[cluster]), "")
            if self._last_names.setdefault(cluster, name) != name:
                self._last_names[cluster], self.regrouped_at = name, now
        return touched

    def why_unsettled(self, listed: Sequence[DecisionGroup] | None) -> str:
        """Say so if the scheduler is still rewriting the groups. `listed` is from its Placement.

        It writes a decision's clusters first, the group labels next and the Placement last. So for
        a moment, production can bear the canary's label.
        """
        sizes = Counter[int]()
        for decision in self._decisions.values():
            sizes[_index(decision) or 0] += len(decision.clusters)
        if sizes.total() > len(self._groups):
            return "a cluster is in two of its decisions"
        found = {(index, self.names.get(index, ""), size) for index, size in sizes.items() if size}
        told = {
            (it.decision_group_index, it.decision_group_name, it.cluster_count)
            for it in listed or ()
            if it.cluster_count
        }
        return "its decisions disagree with its status" if listed and found != told else ""

    def mandatory(
        self, groups: Sequence[MandatoryGroup], recorded: Sequence[GroupName]
    ) -> Mandatory:
        """Find the mandatory groups among the decisions.

        The scheduler leaves out an empty group and numbers the rest again. So an index counts only
        while it has the name that is `recorded` for it.
        """
        known, found = {it.index: it.name for it in recorded}, Mandatory({}, {}, [])
        for group in groups:
            label, index = group.group_name or f"#{group.group_index}", group.group_index
            indexes = [at for at, name in self.names.items() if name == label]
            why = f"no selected cluster is in its mandatory group {group.group_name or index!r}"
            if (
                not group.group_name
                and (name := known.get(index, self.names.get(index))) is not None
            ):
                found.names.append(GroupName(index=index, name=name))
                indexes = [index] if self.names.get(index) == name else []
                if index in self.names:
                    why = f"its mandatory group {index} was {name!r}, not {self.names[index]!r}"
            found.labels.update(dict.fromkeys(indexes, label))
            if not indexes:
                found.missing[label] = why
        return found

    def title(self, index: int) -> str:
        return f"group {self.names.get(index) or index}"

    def _read_groups(self) -> str:
        names: dict[int, set[str]] = defaultdict(set)
        for key, decision in sorted(self._decisions.items()):
            if (index := _index(decision)) is None:
                return f"PlacementDecision {key} has no number in its label {GROUP_INDEX_LABEL}"
            names[index].add(decision.labels.get(GROUP_NAME_LABEL, ""))
        self.names = {index: min(each) for index, each in names.items()}
        for index in range(len(names)):
            if index not in names:
                return f"no PlacementDecision has the label {GROUP_INDEX_LABEL}={index}"
            if len(names[index]) > 1:
                return f"the decisions of group {index} differ in their label {GROUP_NAME_LABEL}"
        return ""


def _index(decision: PlacementDecision) -> int | None:
    text = decision.labels.get(GROUP_INDEX_LABEL, "")
    return int(text) if _INDEX.fullmatch(text) else None
