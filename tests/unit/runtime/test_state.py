import pytest

from ocm_async.apis.base.record import Key
from ocm_async.runtime.state import States

KEY = Key("ns", "a")


@pytest.mark.parametrize(
    ("uids", "kept"),
    [
        (["u1", "u1"], True),
        (["u1", "u2"], False),
        ([None, "u1"], True),
        (["u1", None], True),
        (["u1", None, "u2"], False),
    ],
)
def test_state_belongs_to_one_object_and_not_to_its_name(uids, kept):
    states = States(lambda key: uid)
    found = []
    for uid in uids:  # noqa: B007
        found.append(states.get(KEY, list))
    assert (found[-1] is found[0]) is kept


@pytest.mark.parametrize(("uid", "kept"), [("u1", True), (None, False)])
def test_state_is_dropped_when_its_object_is_gone(uid, kept):
    states = States(lambda key: uid)
    states.get(KEY, list)
    states.drop_if_gone(KEY)
    assert (states.find(KEY, list) is not None) is kept
