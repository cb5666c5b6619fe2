import pytest

from ocm_async.apis.rbac import Role
from ocm_async.apis.record import Key, Unreadable
from ocm_async.runtime.echoes import Echoes
from ocm_async.runtime.intents import Outcome, Result

KEY, OTHER = Key("ns", "a"), Key("ns", "b")
OURS = Role(name="role", uid="u", version="1")


def woken_by(early=(), late=(), *, key=KEY, result=Result.APPLIED):
    """KEY's reconcile writes OURS. Events for `key` come during it, or afterwards."""
    woken = []
    echoes = Echoes(woken.append)
    echoes.started(KEY)
    for new in early:
        echoes.changed(key, new)
    echoes.finished(KEY, [Outcome(None, result, OURS)])
    for new in late:
        echoes.changed(key, new)
    return woken


@pytest.fixture(params=["early", "late"])
def when(request):
    return request.param


def test_our_own_write_wakes_nothing(when):
    assert woken_by(**{when: [OURS]}) == []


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


def test_an_object_that_was_only_read_has_no_echo(when):
    assert woken_by(**{when: [OURS]}, result=Result.UNCHANGED) == [KEY]


def test_an_echo_that_never_came_is_forgotten_at_the_next_run():
    woken = []
    echoes = Echoes(woken.append)
    for outcomes in ([Outcome(None, Result.APPLIED, OURS)], []):
        echoes.started(KEY)
        echoes.finished(KEY, outcomes)
    echoes.changed(KEY, OURS)
    assert woken == [KEY]
