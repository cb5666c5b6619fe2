from dataclasses import replace

import pytest

from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.meta import Condition, with_condition
from ocm_async.runtime.intents import Action, Change, change_from
from ocm_async.runtime.write.fights import (
    LONGEST_BACKOFF,
    LONGEST_GAP,
    Attempt,
    Fights,
    WriteFight,
    other_manager,
    signature,
)

THRESHOLD = 3


class World:
    """Add-ons whose conditions are written by us, through `Fights`, and by others."""

    def __init__(self, gap=0.1, threshold=THRESHOLD):
        self.now, self.version, self.incarnation, self.gap = 0.0, 0, 0, gap
        self.objects = {}
        self.fights = Fights(threshold, lambda: self.now)

    def theirs(self, message, condition="Ours"):
        self.objects["a"] = self._with(condition, message, "a")

    def ours(self, message, name="a", controller="c"):
        """Returns the seconds for which the write is held."""
        self.now += self.gap
        before, after = self.objects.get(name), self._with("Ours", message, name)
        change = Change(Action.UPDATE if before else Action.CREATE, before, after, after)
        attempt = Attempt.of(controller, None, change, self.incarnation)
        try:
            self.fights.check(attempt)
        except WriteFight as fight:
            return round(fight.retry_after + self.gap)
        self.objects[name] = after
        self.fights.applied(attempt, after)
        return 0

    def _with(self, condition, message, name):
        self.version += 1
        found = self.objects.get(name) or ManagedClusterAddOn(name=name)
        added = Condition(type=condition, status="True", message=str(message))
        conditions = with_condition(found.conditions, added)
        return replace(found, conditions=conditions, version=str(self.version))

    def writes(self, before_each, message=lambda n: n, rounds=100):
        """How many of so many writes go through."""
        return sum(before_each(n) or not self.ours(message(n)) for n in range(rounds))


@pytest.mark.parametrize("theirs", [lambda n: "x", lambda n: f"x{n}"], ids=["same", "varied"])
@pytest.mark.parametrize("ours", [lambda n: "y", lambda n: f"y{n}"], ids=["same", "varied"])
def test_being_undone_is_a_fight_whether_or_not_the_content_repeats(theirs, ours):
    world = World()
    assert world.writes(lambda n: world.theirs(theirs(n)), ours) in (THRESHOLD, THRESHOLD + 1)


def test_creating_what_another_deletes_is_a_fight_unless_its_subject_is_new():
    world = World()
    assert world.writes(lambda n: world.objects.clear()) == THRESHOLD

    def remake(number):
        world.objects.clear()
        world.incarnation = number + 1

    assert world.writes(remake) == 100


@pytest.mark.parametrize("options", [{"gap": 3 * LONGEST_GAP}, {"threshold": 0}])
def test_slow_repeats_are_no_fight_and_detection_can_be_turned_off(options):
    world = World(**options)
    assert world.writes(lambda n: world.theirs("x"), lambda n: "y") == 100


@pytest.mark.parametrize("message", [lambda n: n, lambda n: n % 2], ids=["counts", "flaps"])
@pytest.mark.parametrize(
    "reason",
    [lambda world, n: None, lambda world, n: world.theirs(n, condition="Theirs")],
    ids=["another object", "another condition"],
)
def test_a_status_that_is_rewritten_for_new_reasons_is_no_fight(reason, message):
    world = World()
    assert world.writes(lambda n: reason(world, n) and None, message) == 100


def test_two_of_our_controllers_may_take_turns_on_one_condition():
    world = World()

    def other_controller(number):
        assert not world.ours(f"begun {number}", controller="other")

    assert world.writes(other_controller) == 100


def test_a_backoff_covers_that_change_to_that_object_alone():
    world = World()
    world.writes(lambda n: world.theirs("x"), lambda n: "y", THRESHOLD)
    world.theirs("x")
    assert (world.ours("y"), world.ours("y", name="b"), world.ours("z")) == (LONGEST_GAP, 0, 0)


@pytest.mark.parametrize("ours", [lambda n: "y", lambda n: f"y{n}"], ids=["same", "varied"])
def test_the_backoff_doubles_while_the_fight_lasts_and_is_forgotten_in_peace(ours):
    world, holds = World(), []
    for number in range(100):
        world.theirs("x")
        if (hold := world.ours(ours(number))) and len(holds) < 6:
            holds.append(hold)
            for other in range(hold):  # time passes, with other writes
                world.now += 1
                world.ours("y", name=f"{number}-{other}")
    assert holds == [30, 60, 120, 240, LONGEST_BACKOFF, LONGEST_BACKOFF]
    world.now += 3 * LONGEST_BACKOFF
    assert world.writes(lambda n: world.theirs("x"), ours, 2) == 2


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
