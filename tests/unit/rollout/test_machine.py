"""The state machine under any order of events, against rules that are worked out from scratch."""

import math
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocm_async.addons.model.rollout import BUSY, Member, Phase, Rollout
from ocm_async.addons.model.strategy import Size, Strategy, Type

UNFINISHED = (Phase.ABSENT, Phase.WAITING, Phase.REFUSED, *BUSY)
CLUSTERS = st.sampled_from("abcdefgh")
SIZES = st.builds(Size, st.integers(0, 3)) | st.builds(Size, st.integers(0, 100), st.just(True))
STRATEGIES = st.builds(
    Strategy, type=st.sampled_from(Type), max_failures=SIZES, max_concurrency=SIZES
)
REPORTED = st.sampled_from([*[Phase.WAITING] * 8, *[Phase.SUCCEEDED] * 3, *Phase])
EVENTS = st.one_of(
    st.tuples(st.just("report"), CLUSTERS, st.integers(0, 3), REPORTED),
    st.tuples(st.just("store"), CLUSTERS, st.integers(1, 5)),
    st.tuples(st.just("complete"), CLUSTERS, st.integers(0, 3)),
    st.tuples(st.just("leave"), CLUSTERS),
    st.tuples(st.just("wait"), st.integers(1, 4)),
    st.tuples(st.just("restart")),
)


def should_admit(strategy, mandatory, members):
    def those(phases, groups=range(4)):
        return sorted(name for name, it in members.items() if it[1] in phases and it[0] in groups)

    if strategy.type is Type.ALL:
        return those([Phase.WAITING])
    rest = [group for group in range(4) if group not in mandatory]
    limits = [(mandatory, 0), (rest, strategy.max_failures.of(len(members)))]
    if strategy.type is Type.PER_GROUP:
        limits[1:] = [([it], strategy.max_failures.of(len(those(Phase, [it])))) for it in rest]
    if any(len(those([Phase.TIMED_OUT], groups)) > limit for groups, limit in limits):
        return []
    for group in sorted(mandatory):
        if those(UNFINISHED, [group]):
            return those([Phase.WAITING], [group])
    if those(set(Phase) - {Phase.TAKEN}, mandatory) and not those([Phase.SUCCEEDED], mandatory):
        return []
    if strategy.type is Type.PER_GROUP:
        return those([Phase.WAITING], [it for it in rest if those(UNFINISHED, [it])][:1])
    total = len(those(Phase, rest))
    free = (strategy.max_concurrency.of(total) or total) - len(those(BUSY))
    return those([Phase.WAITING])[: max(0, free)]


class Fleet:
    """What the objects say. A restart keeps nothing else, so it loses the unused slots."""

    def __init__(self, strategy, mandatory):
        self.strategy = strategy
        self.mandatory = frozenset() if strategy.type is Type.ALL else mandatory
        self.stored, self.now = {}, 0
        self.restart()

    def restart(self):
        self.machine, self.reserved = Rollout(self.strategy, self.mandatory), set()
        for cluster, member in self.stored.items():
            self.machine.put(cluster, member, self.now)

    def report(self, cluster, group, phase, *timer):
        if phase is not Phase.WAITING:
            self.reserved.discard(cluster)
        self.stored[cluster] = Member(
            group, Phase.PROGRESSING if phase is Phase.ADMITTED else phase, *timer
        )
        self.machine.put(cluster, self.stored[cluster], self.now)

    def store(self, cluster, deadline):
        if cluster in self.reserved:
            self.report(cluster, self.stored[cluster].group, Phase.PROGRESSING, self.now + deadline)

    def complete(self, cluster, soak):
        if (it := self.stored.get(cluster)) and it.phase is Phase.PROGRESSING:
            self.report(cluster, it.group, Phase.SOAKING, self.now + soak, Phase.SUCCEEDED)

    def leave(self, cluster):
        self.stored.pop(cluster, None)
        self.reserved.discard(cluster)
        self.machine.put(cluster, None, self.now)

    def wait(self, seconds):
        self.now += seconds

    def phases(self):
        def phase(name, it):
            if name in self.reserved:
                return Phase.ADMITTED
            return it.then if it.until <= self.now else it.phase

        return {name: (it.group, phase(name, it)) for name, it in self.stored.items()}


@settings(max_examples=600)
@given(
    STRATEGIES,
    st.frozensets(st.integers(0, 3), max_size=2),
    st.lists(EVENTS, min_size=15, max_size=60),
)
def test_each_step_equals_the_one_computed_from_scratch(strategy, mandatory, events):
    fleet = Fleet(strategy, mandatory)
    for action, *arguments in events:
        getattr(fleet, action)(*arguments)
        expected = should_admit(strategy, fleet.mandatory, fleet.phases())

        admitted = fleet.machine.admit(fleet.now)

        assert sorted(admitted) == expected
        fleet.reserved.update(admitted)
        machine, phases = fleet.machine, fleet.phases()
        assert {name: it[:2] for name, it in machine.members.items()} == phases
        ahead = (it.until for it in fleet.stored.values() if it.until > fleet.now)
        assert machine.next_timer() == min(ahead, default=math.inf)
        if admitted and strategy.type is not Type.ALL:
            assert not machine.breached
            if all(phases[name][0] not in fleet.mandatory for name in admitted):
                assert not any(
                    it in fleet.mandatory and now in UNFINISHED for it, now in phases.values()
                )
                assert strategy.type is Type.PER_GROUP or machine.count(*BUSY) <= machine.window


@pytest.mark.parametrize("kind", [Type.PROGRESSIVE, Type.PER_GROUP])
def test_one_event_runs_as_many_lines_at_any_size(kind):
    def lines(size):
        rollout, count = Rollout(Strategy(type=kind, max_concurrency=Size(1))), 0
        for number in range(size):
            rollout.put(f"c{number:04}", Member(number, Phase.WAITING), 0)
        (first,) = rollout.admit(0)

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        rollout.put(first, Member(0, Phase.SUCCEEDED), 0)
        admitted = rollout.admit(0)
        sys.settrace(before)
        assert admitted == ["c0001"]
        return count

    assert lines(35) == lines(3500)


@pytest.mark.parametrize(
    ("succeeded", "offline", "passed"), [(0, 1, False), (1, 2, False), (2, 2, False), (3, 2, True)]
)
def test_a_version_is_good_only_once_over_half_have_succeeded(succeeded, offline, passed):
    rollout = Rollout(Strategy())
    for number, phase in enumerate([Phase.SUCCEEDED] * succeeded + [Phase.OFFLINE] * offline):
        rollout.put(f"c{number}", Member(0, phase), 0)

    assert rollout.passed is passed
