from dataclasses import replace

import pytest

from ocm_async.apis.meta import Condition
from ocm_async.apis.record import Key
from ocm_async.runtime.intents import Outcome, Result
from ocm_async.runtime.wording import Wording

KEY = Key("", "k")
OURS = Condition(type="T", status="True", reason="Error", message="ours", observed_generation=1)
THEIRS = replace(OURS, message="theirs", last_transition_time="2026-01-01T00:00:00Z")
NEWS = replace(OURS, message="another cause")


@pytest.mark.parametrize(
    ("stored", "stands"),
    [
        (THEIRS, True),
        (None, False),
        (replace(THEIRS, status="False"), False),
        (replace(THEIRS, reason="Other"), False),
        (replace(THEIRS, observed_generation=2), False),
    ],
)
def test_only_a_difference_in_wording_may_stand(stored, stands):
    assert Wording().stands(KEY, stored, OURS) is stands


@pytest.mark.parametrize("result", Result)
def test_a_new_cause_is_news_until_it_is_stored(result):
    wording = Wording()
    assert wording.stands(KEY, THEIRS, OURS)
    assert not wording.stands(KEY, THEIRS, NEWS)

    wording.reported(KEY, NEWS, Outcome(None, result))

    assert wording.stands(KEY, THEIRS, NEWS) is (result in (Result.APPLIED, Result.UNCHANGED))


def test_a_forgotten_key_starts_afresh():
    wording = Wording()
    wording.stands(KEY, THEIRS, OURS)

    wording.forget(KEY)

    assert wording.stands(KEY, THEIRS, NEWS)


def test_rewording_at_start_costs_one_write():
    wording = Wording(reword_at_start=True)
    assert not wording.stands(KEY, THEIRS, OURS)

    wording.reported(KEY, OURS, Outcome(None, Result.APPLIED))

    assert wording.stands(KEY, THEIRS, OURS)
