"""What a CMA's key has decided about uninstalls, for the keys of its clusters to carry out."""

import math
from collections import deque
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.controllers.addon.hub.install.brake import Threshold, fingerprint
from ocm_async.runtime import StateGauge

# Seconds for which a read from the server justifies deletions. Thousands of them take longer.
CONFIRMATION_LASTS = 60.0


class Policy(NamedTuple):
    delay: float  # seconds for which a cluster must stay unwanted
    threshold: Threshold | None  # None turns the brake off
    window: float  # seconds for which a finished removal counts towards the threshold


@dataclass
class Uninstalls:
    """MCAs are named by their fingerprints, and times are monotonic."""

    due_at: dict[str, float] = field(default_factory=dict)  # of each that is no longer wanted
    allowed: Set[str] = frozenset()
    confirmed_at: float = -math.inf
    planned_only: bool = False  # `allowed` comes from a dry run, which skips the delay
    held: Set[str] = frozenset()
    hold_message: str = ""
    announced: str = ""  # the approval that the log last asked for
    removed_at: deque[float] = field(default_factory=deque)
    queued: Set[str] = frozenset()  # the clusters whose keys the last pass had work for

    def update(
        self,
        installed: Iterable[ManagedClusterAddOn],
        unwanted: Set[str],
        policy: Policy,
        now: float,
    ) -> None:
        """Take in the live MCAs and the clusters that should lose theirs."""
        clusters = {fingerprint(addon): addon.namespace for addon in installed}
        self.removed_at.extend(now for each in self.allowed if each not in clusters)
        while self.removed_at and self.removed_at[0] < now - policy.window:
            self.removed_at.popleft()
        self.due_at = {
            each: self.due_at.get(each, now + policy.delay)
            for each, cluster in clusters.items()
            if cluster in unwanted
        }
        self.allowed = self.allowed & self.due_at.keys()

    def is_due(self, addon: str, now: float) -> bool:
        """Whether it has been unwanted for longer than a move between two decisions takes."""
        return self.due_at.get(addon, math.inf) <= now

    def next_due(self, now: float) -> float | None:
        return min((each - now for each in self.due_at.values() if each > now), default=None)

    def is_confirmed(self, now: float) -> bool:
        return now < self.confirmed_at + CONFIRMATION_LASTS


HELD_UNINSTALLS = StateGauge(
    "ocm_async_held_uninstalls",
    "Clusters from which an add-on is not removed until someone approves.",
    ["addon"],
    Uninstalls,
    lambda key, state: [([key.name], len(state.held))],
)
