"""The rollout of one placement, as a state machine. It is pure: time is always an argument.

    ABSENT -> WAITING -> ADMITTED -> PROGRESSING -> SOAKING -> SUCCEEDED
                                          |
                                          +-> TIMED_OUT (until it completes after all)

The machine itself makes two kinds of move: it admits, and it follows a member's timer. Every other
move is reported to it by `put`. One report costs O(log n) in the number of clusters and groups.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ocm_async.addons.model.strategy import Strategy, Type


class Phase(StrEnum):
    ABSENT = "absent"  # its MCA is yet to be created
    WAITING = "waiting"  # its configs differ from the wanted ones
    REFUSED = "refused"  # waiting too, but its admission could not be stored
    ADMITTED = "admitted"  # it has a slot, and its patch is to come
    PROGRESSING = "progressing"
    SOAKING = "soaking"
    SUCCEEDED = "succeeded"
    TIMED_OUT = "timed-out"
    # These hold no slot, delay no group, and are no failures.
    PAUSED = "paused"
    OFFLINE = "offline"
    EXCUSED = "excused"  # it timed out, but was unhealthy before it was admitted
    TERMINATING = "terminating"
    TAKEN = "taken"  # by a later placement


BUSY = (Phase.ADMITTED, Phase.PROGRESSING, Phase.SOAKING)
_UNFINISHED = (Phase.ABSENT, Phase.WAITING, Phase.REFUSED, *BUSY)


class Member(NamedTuple):
    group: int
    phase: Phase
    until: float = math.inf
    then: Phase = Phase.TIMED_OUT  # its phase from `until` on


@dataclass
class _Group:
    phases: Counter[Phase] = field(default_factory=Counter)
    waiting: set[str] = field(default_factory=set)
    listed: bool = False  # in the heap of unfinished groups

    @property
    def unfinished(self) -> bool:
        return any(self.phases[phase] for phase in _UNFINISHED)


class Rollout:
    """`admit` never overfills the window, passes a breach, or runs ahead of an earlier group.

    Members in the mandatory groups go first, a group at a time, and tolerate no failure.
    """

    def __init__(self, strategy: Strategy, mandatory: Set[int] = frozenset()) -> None:
        self.strategy = strategy
        self.members: dict[str, Member] = {}
        self.clusters: dict[Phase, set[str]] = {phase: set() for phase in Phase}
        self._mandatory = mandatory
        self._canaries = Counter[Phase]()  # the members of the mandatory groups
        self._groups: dict[int, _Group] = defaultdict(_Group)
        self._breached: set[int] = set()
        # Heaps, whose outdated entries are dropped when they come to the top.
        self._unfinished: list[tuple[bool, int]] = []
        self._by_name: list[str] = []
        self._timers: list[tuple[float, str]] = []

    def put(self, cluster: str, member: Member | None, now: float) -> None:
        """Report a selected cluster's state. One that has a slot and is still waiting keeps it."""
        old = self.members.get(cluster)
        if member and member.until <= now:
            member = Member(member.group, member.then)
        reserved = old is not None and old.phase is Phase.ADMITTED
        if member and member.phase is Phase.WAITING and reserved:
            member = member._replace(phase=Phase.ADMITTED)
        if member != old:
            self._move(cluster, member)

    def admit(self, now: float) -> list[str]:
        """Follow the timers that have run out, and give out every free slot."""
        while self.next_timer() <= now:
            cluster = heapq.heappop(self._timers)[1]
            self.put(cluster, self.members[cluster], now)
        admitted = self._next()
        for cluster in admitted:
            self._move(cluster, self.members[cluster]._replace(phase=Phase.ADMITTED))
        return admitted

    def withdraw(self, cluster: str) -> None:
        """Take back a slot that has not been used."""
        self._move(cluster, self.members[cluster]._replace(phase=Phase.WAITING))

    def next_timer(self) -> float:
        while self._timers:
            until, cluster = self._timers[0]
            if cluster in self.members and self.members[cluster].until == until:
                return until
            heapq.heappop(self._timers)
        return math.inf

    def count(self, *phases: Phase) -> int:
        return sum(len(self.clusters[phase]) for phase in phases)

    @property
    def total(self) -> int:
        return len(self.members) - self.count(Phase.TAKEN)

    @property
    def complete(self) -> bool:
        return 0 < self.total == self.count(Phase.SUCCEEDED)

    @property
    def passed(self) -> bool:
        """It is over, and most members succeeded. A large fleet is seldom complete."""
        most = self.count(Phase.SUCCEEDED) * 2 > self.total
        return most and not (self.count(*_UNFINISHED) or self.breached)

    @property
    def breached(self) -> bool:
        """Whether more members have failed than the strategy tolerates."""
        if self.strategy.type is Type.PER_GROUP or self._breached:
            return bool(self._breached)
        return self.count(Phase.TIMED_OUT) > self.strategy.max_failures.of(len(self.members))

    @property
    def halted(self) -> bool:
        return self.strategy.type is not Type.ALL and (self.breached or self._untested)

    @property
    def window(self) -> int:
        rest = len(self.members) - self._canaries.total()
        return self.strategy.max_concurrency.of(rest) or rest

    @property
    def _untested(self) -> bool:
        """Mandatory groups whose members were all passed over have tested nothing."""
        own = self._canaries.total() - self._canaries[Phase.TAKEN]
        if not own or self._canaries[Phase.SUCCEEDED] or not self.count(Phase.WAITING):
            return False
        return not self.is_mandatory(self.current_group())

    def current_group(self) -> int | None:
        """The first group that others must wait for, if there is one."""
        while self._unfinished:
            index = self._unfinished[0][1]
            if self._groups[index].unfinished:
                return index
            self._groups[index].listed = False
            heapq.heappop(self._unfinished)
        return None

    def is_mandatory(self, group: int | None) -> bool:
        return group in self._mandatory

    def _next(self) -> list[str]:
        if self.strategy.type is Type.ALL:
            return self._first_waiting(len(self.members))
        if self.halted:
            return []
        if (group := self.current_group()) is not None:
            return sorted(self._groups[group].waiting)
        if self.strategy.type is Type.PROGRESSIVE:
            return self._first_waiting(self.window - self.count(*BUSY))
        return []

    def _first_waiting(self, most: int) -> list[str]:
        found: dict[str, None] = {}
        while self._by_name and len(found) < most:
            if (cluster := heapq.heappop(self._by_name)) in self.clusters[Phase.WAITING]:
                found[cluster] = None
        return list(found)

    def _move(self, cluster: str, member: Member | None) -> None:
        if old := self.members.pop(cluster, None):
            self.clusters[old.phase].remove(cluster)
            self._groups[old.group].waiting.discard(cluster)
            self._tally(old, -1)
        if member is None:
            return
        self.members[cluster] = member
        self.clusters[member.phase].add(cluster)
        self._tally(member, 1)
        if member.phase is Phase.WAITING:
            self._groups[member.group].waiting.add(cluster)
            if not self._goes_as_group(member.group):
                heapq.heappush(self._by_name, cluster)
        if member.until < math.inf:
            heapq.heappush(self._timers, (member.until, cluster))

    def _goes_as_group(self, index: int) -> bool:
        return self.strategy.type is Type.PER_GROUP or index in self._mandatory

    def _tally(self, member: Member, step: int) -> None:
        index, group = member.group, self._groups[member.group]
        if not self._goes_as_group(index):
            return
        mandatory = index in self._mandatory
        group.phases[member.phase] += step
        self._canaries[member.phase] += step if mandatory else 0
        tolerated = 0 if mandatory else self.strategy.max_failures.of(group.phases.total())
        breached = group.phases[Phase.TIMED_OUT] > tolerated
        (self._breached.add if breached else self._breached.discard)(index)
        if not group.listed and group.unfinished:
            group.listed = True
            heapq.heappush(self._unfinished, (not mandatory, index))
