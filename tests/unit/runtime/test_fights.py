from dataclasses import replace

import pytest

from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.meta import Condition
from ocm_async.runtime.intents import change_from
from ocm_async.runtime.write.fights import LONGEST_HOLD, WINDOW, Fights, other_manager, signature


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def run(signatures, gap=1.0, threshold=3):
    clock = Clock()
    fights = Fights(threshold, clock)
    for each in signatures:
        clock.now += gap
        fights.applied(1, each)
    return fights, clock


@pytest.mark.parametrize(
    ("signatures", "options", "held"),
    [
        ([7, 7], {}, False),
        ([7, 7, 7], {}, True),
        ([7, 7, 8, 7, 7], {}, False),
        ([7, 8] * 5 + [7], {}, False),
        ([7] * 5, {"gap": 3 * WINDOW}, False),
        ([7] * 9, {"threshold": 0}, False),
    ],
)
def test_a_fight_is_the_same_change_in_quick_succession(signatures, options, held):
    fights, _ = run(signatures, **options)
    assert bool(fights.wait_for(1, 7)) is held


def test_a_hold_covers_that_change_to_that_object_alone():
    fights, _ = run([7, 7, 7])
    assert (fights.wait_for(1, 7), fights.wait_for(1, 8), fights.wait_for(2, 7)) == (WINDOW, 0, 0)


def test_the_hold_doubles_while_the_fight_lasts_and_is_forgotten_in_peace():
    fights, clock = run([7, 7, 7])
    holds = []
    for _ in range(6):
        holds.append(fights.wait_for(1, 7))
        clock.now += holds[-1] + 1
        fights.applied(1, 7)
    assert holds == [30, 60, 120, 240, LONGEST_HOLD, LONGEST_HOLD]
    clock.now += 2 * LONGEST_HOLD
    fights.applied(1, 7)
    assert fights.wait_for(1, 7) == 0


def test_timestamps_do_not_make_a_change_different():
    addon = ManagedClusterAddOn(name="a")

    def of(**fields):
        after = replace(addon, conditions=(Condition(type="T", status="True", **fields),))
        return signature(change_from(addon, after))

    assert of(last_transition_time="1") == of(last_transition_time="2") != of(message="other")


def test_the_other_manager_is_the_latest_that_is_not_us():
    managers = [("helm", "2030-01-01"), ("argocd", "2030-01-02"), ("ocm-async", "2030-01-03")]
    entries = [{"manager": name, "time": time} for name, time in managers]
    assert other_manager({"metadata": {"managedFields": entries}}) == "argocd"
    assert other_manager({"metadata": {}}) is None
