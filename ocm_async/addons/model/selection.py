"""The clusters that one Placement selects, by decision group."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ocm_async.apis.addon_configs import MandatoryGroup
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import (
    GROUP_INDEX_LABEL,
    GROUP_NAME_LABEL,
    PlacementDecision,
)

_INDEX = re.compile(r"[0-9]{1,9}")


class Selection:
    """It follows the decisions, at a cost that depends on those that have changed."""

    def __init__(self) -> None:
        self.problem = ""  # why the groups cannot be trusted; the scheduler may be rewriting them
        self.names: dict[int, str] = {}
        self._decisions: dict[Key, PlacementDecision] = {}
        self._groups: dict[str, list[int]] = {}  # a cluster that is moving can be in two

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def group_of(self, cluster: str) -> int | None:
        groups = self._groups.get(cluster)
        return min(groups) if groups else None

    def update(self, decisions: Sequence[PlacementDecision]) -> set[str]:
        """Returns the clusters of the decisions that have changed, come or gone."""
        old, self._decisions = self._decisions, {each.key: each for each in decisions}
        touched: set[str] = set()
        for key, decision in self._decisions.items():
            if old.get(key) is decision:
                del old[key]
                continue
            touched.update(decision.clusters)
            for cluster in decision.clusters:
                self._groups.setdefault(cluster, []).append(_index(decision) or 0)
        for decision in old.values():
            touched.update(decision.clusters)
            for cluster in decision.clusters:
                self._groups[cluster].remove(_index(decision) or 0)
                if not self._groups[cluster]:
                    del self._groups[cluster]
        self.problem = self._read_groups()
        return touched

    def matching(self, group: MandatoryGroup) -> set[int]:
        if group.group_name:
            return {index for index, name in self.names.items() if name == group.group_name}
        return {group.group_index} & self.names.keys()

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
