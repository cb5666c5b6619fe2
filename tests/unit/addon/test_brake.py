from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.controllers.addon import Settings
from ocm_async.controllers.addon.hub.install.brake import (
    APPROVAL,
    HOLD,
    Removals,
    Threshold,
    decide,
)
from ocm_async.runtime.intents import Terminal

DEFAULT = Threshold(Settings().uninstall_brake_percent, Settings().uninstall_brake_clusters)


def addons(*bounds):
    return {f"a{number}" for number in range(*bounds)}


class Hub:
    """Keeps only what a server would, so each decision is as after a restart."""

    def __init__(self):
        self.definition = ClusterManagementAddOn(name="logs", uid="u", version="1")

    def decide(self, pending, *, due=None, installed=100, recent=0, threshold=DEFAULT):
        due = pending if due is None else due
        removals = Removals(pending=pending, due=due, installed=installed, recent=recent)
        decision = decide(self.definition, removals, threshold)
        self._store(decision.cma.annotations)
        return decision

    def annotate(self, key, value):
        self._store({**self.definition.annotations, key: value})

    def _store(self, annotations):
        if annotations != self.definition.annotations:
            version = str(int(self.definition.version) + 1)
            self.definition = replace(self.definition, annotations=annotations, version=version)


@pytest.fixture
def hub():
    return Hub()


@pytest.mark.parametrize(
    ("pending", "recent", "installed", "held"),
    [
        (10, 0, 10, False),
        (11, 0, 11, True),
        (11, 0, 44, False),
        (11, 0, 43, True),
        (25, 0, 100, False),
        (26, 0, 100, True),
        (5, 20, 80, False),
        (6, 20, 80, True),
        (1, 10, 1, True),
        (875, 0, 3500, False),
        (876, 0, 3500, True),
    ],
)
def test_the_default_is_over_a_quarter_and_over_ten(hub, pending, recent, installed, held):
    decision = hub.decide(addons(pending), installed=installed, recent=recent)
    everything, nothing = addons(pending), set()
    expected = (everything, nothing) if held else (nothing, everything)
    assert (decision.held, decision.allowed) == expected
    assert (HOLD in hub.definition.annotations) is held


def test_a_brief_absence_is_neither_removed_nor_held(hub):
    decision = hub.decide(addons(100), due=set())
    assert (decision.allowed, decision.held, hub.definition.annotations) == (set(), set(), {})


def test_the_first_of_a_wave_is_held_with_those_that_are_not_yet_due(hub):
    decision = hub.decide(addons(50), due=addons(1))
    assert (decision.allowed, decision.held) == (set(), addons(50))


def test_a_hold_outlasts_the_recent_removals_that_caused_it(hub):
    first = hub.decide(addons(6), recent=50)
    assert first.held == addons(6)
    assert hub.decide(addons(6), recent=0) == first


def test_a_hold_shrinks_with_the_pending_set_and_then_goes(hub):
    approval = hub.decide(addons(50)).approval

    decision = hub.decide(addons(1))
    assert (decision.allowed, decision.held, decision.approval) == (set(), addons(1), approval)

    assert not hub.decide(set()).held
    assert hub.definition.annotations == {}


def test_removals_that_come_during_a_hold_join_it_under_a_new_approval(hub):
    first, second = hub.decide(addons(50)), hub.decide(addons(51))
    assert (second.allowed, second.held) == (set(), addons(51))
    assert second.approval != first.approval

    hub.annotate(APPROVAL, second.approval)
    assert hub.decide(addons(51)).allowed == addons(51)


def test_an_approval_covers_what_was_held_when_it_was_asked_for(hub):
    first, second = hub.decide(addons(50)), hub.decide(addons(60))
    hub.annotate(APPROVAL, first.approval)

    decision = hub.decide(addons(60))

    assert (decision.allowed, decision.held) == (addons(50), addons(50, 60))
    assert decision.approval == second.approval


def test_an_approval_still_covers_the_rest_midway(hub):
    hub.decide(addons(50))
    hub.annotate(APPROVAL, hub.decide(addons(60)).approval)

    for left in (55, 50, 40):  # the batch that the approval names is the first to be done
        assert hub.decide(addons(left), installed=left).allowed == addons(left)


def test_an_old_approval_does_not_cover_the_same_mistake_made_again(hub):
    hub.annotate(APPROVAL, hub.decide(addons(50)).approval)
    hub.decide(set())

    decision = hub.decide(addons(50))

    assert (decision.allowed, decision.held) == (set(), addons(50))


@pytest.mark.parametrize("value", ["", "true", "yes", "*", "0000000000"])
def test_no_other_value_approves(hub, value):
    hub.annotate(APPROVAL, value)
    assert not hub.decide(addons(50)).allowed
    assert not hub.decide(addons(50)).allowed


def test_turning_it_off_releases_a_hold(hub):
    hub.decide(addons(50))
    decision = hub.decide(addons(50), due=addons(40), threshold=None)
    assert (decision.allowed, decision.held, hub.definition.annotations) == (addons(40), set(), {})


@pytest.mark.parametrize("damage", ["oops", "a:b;c", ":a1"])
def test_a_damaged_hold_releases_nothing(hub, damage):
    hub.annotate(HOLD, damage)
    with pytest.raises(Terminal, match=f"{HOLD} is damaged"):
        hub.decide(addons(1))


@given(st.lists(st.tuples(st.sets(st.sampled_from(sorted(addons(6)))), st.integers(0, 8))))
def test_what_is_held_goes_only_by_an_approval_that_was_asked_for_it(steps):
    hub, covers, held = Hub(), {}, set()
    for pending, choice in steps:
        held &= pending
        covers = {approval: members & pending for approval, members in covers.items()}
        decision = hub.decide(pending, installed=6, threshold=Threshold(25, 2))
        approved = covers.get(hub.definition.annotations.get(APPROVAL), set())
        assert decision.allowed & held <= approved
        assert decision.allowed | decision.held == pending
        held |= decision.held
        if decision.held:
            covers.setdefault(decision.approval, set(held))
        if choice < len(covers):
            hub.annotate(APPROVAL, list(covers)[choice])
