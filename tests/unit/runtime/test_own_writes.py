from dataclasses import replace

import pytest

from ocm_async.apis.base.record import Key, Unreadable
from ocm_async.apis.rbac import Role, Rule
from ocm_async.runtime.intents import Action, Change, Outcome, Result
from ocm_async.runtime.loop.own_writes import OwnWrites

KEY, OTHER = Key("ns", "a"), Key("ns", "b")
OURS = Role(name="role", uid="u", version="1")


def outcome(result=Result.APPLIED, action=Action.CREATE, asked=OURS):
    return Outcome(None, result, OURS, Change(action, None, asked, asked))


def woken_by(early=(), late=(), *, key=KEY, **write):
    """KEY's reconcile writes OURS. Events for `key` come during it, or afterwards."""
    woken = []
    own_writes = OwnWrites(woken.append)
    own_writes.started(KEY)
    for new in early:
        own_writes.changed(key, new)
    own_writes.finished(KEY, [outcome(**write)])
    for new in late:
        own_writes.changed(key, new)
    return woken


@pytest.fixture(params=["early", "late"])
def when(request):
    return request.param


@pytest.mark.parametrize(
    ("action", "asked"), [(Action.CREATE, Role(name="role")), (Action.UPDATE, OURS)]
)
def test_only_a_write_that_was_stored_as_asked_wakes_nothing(when, action, asked):
    assert woken_by(**{when: [OURS]}, action=action, asked=asked) == []
    more = replace(asked, rules=(Rule(verbs=("get",)),))
    assert woken_by(**{when: [OURS]}, action=action, asked=more) == [KEY]


@pytest.mark.parametrize(
    "new",
    [
        Role(name="role", uid="u", version="2"),
        Role(name="role", uid="another", version="1"),
        Unreadable("Role", KEY, "u", "1", "bad"),
        None,
    ],
    ids=["edited", "replaced", "unreadable", "deleted"],
)
def test_any_other_event_wakes_the_key(when, new):
    assert woken_by(**{when: [OURS, new]}) == [KEY]
    assert woken_by(**{when: [new, OURS]}) == [KEY]


def test_our_write_is_news_to_another_key(when):
    assert woken_by(**{when: [OURS]}, key=OTHER) == [OTHER]


def test_an_object_that_was_only_read_is_no_own_write(when):
    assert woken_by(**{when: [OURS]}, result=Result.UNCHANGED) == [KEY]


def test_an_own_write_is_news_to_the_next_run():
    woken = []
    own_writes = OwnWrites(woken.append)
    own_writes.started(KEY)
    own_writes.finished(KEY, [outcome()])
    own_writes.started(KEY)
    own_writes.changed(KEY, OURS)
    own_writes.finished(KEY, [])
    assert woken == [KEY]
