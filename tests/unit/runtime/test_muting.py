import math
import time

import pytest

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import ConfigMap
from ocm_async.kube.resource import Selection
from ocm_async.runtime.cache.muting import (
    BYTES,
    EVENTS,
    MOST_MUTED,
    POLL_BYTES,
    POLL_PERIOD,
    WINDOW,
    Muting,
)
from ocm_async.runtime.cache.overlay import Overlay


def muted(*names):
    muting = Muting()
    for name in names:
        for _ in range(EVENTS):
            muting.heard(name, BYTES, 0)
    muting.next_watch()
    return muting


def test_a_name_is_muted_once_by_the_event_that_exceeds_the_budget():
    muting = Muting()

    verdicts = [muting.heard("a", BYTES // EVENTS + 1, 0) for _ in range(EVENTS + 1)]

    assert verdicts == [False] * (EVENTS - 1) + [True, False]
    assert muting.left_out == (), "the watch has delivered it so far, so no poll is owed"
    assert muting.next_watch() < muting.next_watch() == POLL_PERIOD
    assert muting.left_out == ("a",)


@pytest.mark.parametrize(
    "events",
    [
        [("a", 10 * BYTES, 0)] * (EVENTS - 1),
        [("a", BYTES // 101, 0)] * 100,
        [("a", BYTES, number * WINDOW / 2) for number in range(100)],
        [(str(number), BYTES, 0) for number in range(100)],
    ],
    ids=["few", "small", "slow", "of many names"],
)
def test_other_events_mute_nothing(events):
    muting = Muting()

    assert not any(muting.heard(*each) for each in events)
    assert (muting.next_watch(), muting.left_out) == (math.inf, ())


def test_a_larger_object_is_polled_more_rarely():
    assert muted("a").next_watch() == POLL_PERIOD * BYTES / POLL_BYTES


def test_only_so_many_names_are_muted():
    assert len(muted(*map(str, range(2 * MOST_MUTED))).left_out) == MOST_MUTED


def test_a_name_stays_muted_until_the_watch_has_passed_every_polled_change():
    muting = muted("a", "b")

    muting.polled("a", [12, 20], watch_at=15)
    assert muting.left_out == ("a", "b")
    assert (muting.at_least("a", 15), muting.at_least("b", 15)) == (20, 15)

    muting.polled("a", [25], watch_at=25)
    assert muting.left_out == ("b",)
    assert not muting.is_replay("a", 26)
    assert not muting.heard("a", BYTES, 0), "it has a new budget"


def test_a_quiet_name_is_unmuted_ahead_of_the_watch_and_its_old_events_are_known():
    muting = muted("a")
    muting.polled("a", [20], watch_at=15)

    muting.polled("a", [], watch_at=15)

    assert muting.left_out == ()
    events = [("a", 16), ("b", 17), ("a", 20), ("a", 21)]
    assert [muting.is_replay(*each) for each in events] == [True, False, True, False]


def test_a_whole_list_unmutes_all():
    muting = muted("a", "b")

    muting.listed()

    assert (muting.left_out, muting.next_watch()) == ((), math.inf)


def test_muted_names_are_escaped():
    selector = Selection(except_names=("a", "b,c=d")).parameters()["fieldSelector"]

    assert selector == r"metadata.name!=a,metadata.name!=b\,c\=d"


def test_a_poll_leaves_our_writes_to_other_objects():
    overlay = Overlay()
    for name in "ab":
        with overlay.writing(Key("ns", name)) as write:
            overlay.wrote(write, ConfigMap(namespace="ns", name=name, uid=name, version="1"))

    overlay.observe_list({}, time.monotonic() + 1, "a")

    assert [each.name for each in overlay.store.entries()] == ["b"]
