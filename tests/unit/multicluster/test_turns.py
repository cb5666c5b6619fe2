from dataclasses import replace
from itertools import pairwise

import pytest

from ocm_async.apis.multicluster import MultiClusterConfigMap, Placed, Report, State
from ocm_async.controllers.multicluster.status import summed_up, with_report
from ocm_async.controllers.multicluster.turns import LARGE, Rewording, Turn, spacing, yet_to_report

THEN = "2023-01-01T00:00:00Z"
CROWD = [f"c{number}" for number in range(5 * LARGE)]


def report(name, generation=2, state=State.SUCCEEDED, message="updated"):
    return Report(
        name=name,
        state=state,
        message=message,
        last_update_time=THEN,
        observed_generation=generation,
    )


def wrapper(placed, *reports):
    placement = tuple(Placed(name=name) for name in placed)
    return MultiClusterConfigMap(
        name="w", generation=2, observed_generation=2, placement=placement, reports=reports
    )


def test_those_without_an_entry_for_this_generation_have_yet_to_report():
    stored = wrapper("abcdd", report("z", 1), report("c", None), report("b"), report("a", 1))

    assert yet_to_report(stored, report("d")) == ["a", "c", "d"]


def test_without_generations_it_goes_by_the_message():
    entries = report("a", None), report("b", None, message="created")
    stored = wrapper("abcd", *entries, report("c", None, State.FAILED, "no"))

    assert yet_to_report(stored, report("d", None)) == ["b", "d"]


def test_a_report_waits_one_turn_for_each_that_is_ahead_of_it():
    stored = wrapper("abcd", report("b"))

    waits = [Turn().wait(stored, report(name), 0, 0) / spacing(stored) for name in "acd"]

    assert waits == pytest.approx([0, 1, 2])


@pytest.mark.parametrize("offline", [0, len(CROWD) - 1])
def test_a_lone_failure_goes_at_once(offline):
    stored = wrapper(CROWD, *map(report, CROWD[offline:]))

    assert Turn().wait(stored, report(CROWD[-1], state=State.FAILED), 0, 123.4) == 0


def test_a_crowd_keeps_its_distance_whenever_each_has_its_news():
    stored = wrapper(CROWD)
    turn, heard = spacing(stored), [1e6 + number * 7 % 13 / 10 for number in range(len(CROWD))]

    waits = [Turn().wait(stored, report(it), 0, at) for it, at in zip(CROWD, heard, strict=True)]

    due = sorted(map(sum, zip(heard, waits, strict=True)))
    assert min(later - earlier for earlier, later in pairwise(due)) > 0.99 * turn
    assert max(waits) < len(CROWD) * turn


def test_only_a_new_spec_moves_a_turn():
    turn, stored = Turn(), wrapper("abc")
    first = turn.wait(stored, report("c"), 0, 0)

    reworded = report("c", message="other")
    assert turn.wait(stored, reworded, first / 2, 0) == pytest.approx(first / 2)
    assert turn.wait(stored, reworded, first, 0) == 0
    edited = replace(stored, generation=3)
    assert turn.wait(edited, report("c", 3), first, 0) == pytest.approx(first)


def test_a_conflict_sends_a_report_to_the_back_and_many_spread_it_out():
    turn, stored, ours = Turn(), wrapper("abc"), report("a")
    assert turn.wait(stored, ours, 0, 0) == 0

    waits = []
    for _ in range(2000):
        turn.lost(stored, ours, 0)
        waits.append(turn.wait(stored, ours, 0, 0))

    assert 3 * spacing(stored) <= min(waits) <= waits[0] <= 7 * spacing(stored)
    assert 4 < max(waits) < 6


def test_those_that_lose_together_do_not_come_back_together():
    stored, turns = wrapper(CROWD), [Turn() for _ in CROWD]
    for name, turn in zip(CROWD, turns, strict=True):
        turn.wait(stored, report(name), 0, 0)
        turn.lost(stored, report(name), 0)

    waits = [turn.wait(stored, report("c0"), 0, 0) / spacing(stored) for turn in turns]

    assert len(CROWD) <= min(waits) < max(waits) - len(CROWD) / 5


def test_only_a_new_wording_for_a_large_placement_waits():
    def wait(placed, change, now=0.25):
        before, rewording = summed_up(wrapper(placed), "local"), Rewording()
        rewording.written_at = 0
        before = change(before)
        return rewording.wait(before, summed_up(before, "local"), now)

    def one_more(it):
        return with_report(it, report("c0"))

    assert wait(CROWD, one_more) == pytest.approx(0.75)
    assert wait(CROWD, one_more, now=1.5) == 0
    assert wait(CROWD[: LARGE - 1], one_more, now=0) == 0
    assert wait(CROWD, lambda it: it) == 0
    assert wait(CROWD, lambda it: replace(one_more(it), generation=3)) == 0
    assert wait(CROWD, lambda it: with_report(one_more(it), report("unplaced"))) == 0
    assert wait(CROWD, lambda it: with_report(it, report("c0", state=State.FAILED))) == 0
    assert wait(CROWD, lambda it: replace(it, reports=tuple(map(report, CROWD)))) == 0
