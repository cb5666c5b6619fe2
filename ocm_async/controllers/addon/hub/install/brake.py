"""Decide whether uninstalls may go ahead, or must wait for a person's approval.

A hold is stored on the ClusterManagementAddOn, as batches in the order in which they were held. An
approval names a batch, and covers it and those before it. A batch lists add-ons by UID and only
ever shrinks, so an approval outlasts a restart midway and never reaches anything held later.
"""

import hashlib
import re
from collections.abc import Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.runtime import Terminal

HOLD = f"{OUR_PREFIX}held-uninstalls"
APPROVAL = f"{OUR_PREFIX}approve-uninstall"

_BATCH = re.compile(r"(\w+):([\w,]*)")


class Threshold(NamedTuple):
    percent: float
    clusters: int

    def is_passed(self, removals: int, fleet: int) -> bool:
        return removals > self.clusters and removals * 100 > self.percent * fleet


class Batch(NamedTuple):
    name: str
    members: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class Removals:
    """The state of one add-on across the fleet. Sets hold fingerprints."""

    pending: Set[str]  # live, but no longer wanted
    due: Set[str]  # those of them that have been so for long enough to be believed
    installed: int  # live, wanted or not
    recent: int  # removed in the last few minutes


class BrakeDecision(NamedTuple):
    cma: ClusterManagementAddOn  # with its hold brought up to date
    allowed: Set[str]
    held: Set[str]
    approval: str  # the value that would release all that is held


def fingerprint(addon: ManagedClusterAddOn) -> str:
    """The 48 random bits that end its UID. Thousands must fit into one annotation."""
    return addon.uid[-12:]


def decide(
    cma: ClusterManagementAddOn, removals: Removals, threshold: Threshold | None
) -> BrakeDecision:
    """No threshold means that the brake is off."""
    if threshold is None:
        return BrakeDecision(without_hold(cma), removals.due, set(), "")
    approval = cma.annotations.get(APPROVAL)
    batches = [
        Batch(name, members & removals.pending)
        for name, members in _stored_hold(cma)
        # An approved batch stays even when it is done, since it vouches for those before it.
        if name == approval or not members.isdisjoint(removals.pending)
    ]
    approved = next((n for n, batch in enumerate(batches, 1) if batch.name == approval), 0)
    fresh = frozenset(removals.pending - _members(batches))
    # A hold does not lift when its cause has shrunk or aged. A Placement that is being restored
    # gets its decisions back one by one, and the last of them must not lose the race.
    holding = len(batches) > approved
    too_many = threshold.is_passed(
        len(removals.pending) + removals.recent, removals.installed + removals.recent
    )
    if (holding or too_many) and not fresh.isdisjoint(removals.due):
        batches.append(Batch(_new_name(cma), fresh))
    held = _members(batches[approved:])
    after = _with_hold(cma, batches if _members(batches) else [])
    return BrakeDecision(after, removals.due - held, held, batches[-1].name if held else "")


def without_hold(cma: ClusterManagementAddOn) -> ClusterManagementAddOn:
    return _with_hold(cma, [])


def approval_command(addon: str, approval: str) -> str:
    return f"kubectl annotate clustermanagementaddon {addon} {APPROVAL}={approval} --overwrite"


def _new_name(cma: ClusterManagementAddOn) -> str:
    """A batch is stored only on top of this very version, so no name is ever used twice."""
    return hashlib.sha256(f"{cma.uid} {cma.version}".encode()).hexdigest()[:10]


def _members(batches: list[Batch]) -> set[str]:
    return {member for batch in batches for member in batch.members}


def _stored_hold(cma: ClusterManagementAddOn) -> list[Batch]:
    batches = []
    for text in cma.annotations.get(HOLD, "").split():
        if not (parts := _BATCH.fullmatch(text)):
            raise Terminal(
                f"nothing is uninstalled while {HOLD} is damaged; remove that annotation"
            )
        batches.append(Batch(parts[1], frozenset(parts[2].split(","))))
    return batches


def _with_hold(cma: ClusterManagementAddOn, batches: list[Batch]) -> ClusterManagementAddOn:
    annotations = {key: value for key, value in cma.annotations.items() if key != HOLD}
    if batches:
        annotations[HOLD] = " ".join(f"{name}:{','.join(sorted(it))}" for name, it in batches)
    return replace(cma, annotations=annotations)
