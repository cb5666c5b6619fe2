from collections import defaultdict
from dataclasses import replace

import pytest

from ocm_async.apis.meta import Condition
from ocm_async.apis.operator import Klusterlet
from ocm_async.runtime import Outcome, Result, Source, report_failure

OURS = Condition(type="T", status="True", reason="Error", message="ours", observed_generation=1)
THEIRS = replace(OURS, message="theirs", last_transition_time="2026-01-01T00:00:00Z")
NEWS = replace(OURS, message="another cause")


class Reconciles:
    """The part of a context that `report_failure` uses, for one key over several reconciles."""

    def __init__(self):
        self._states = defaultdict(dict)

    def state(self, kind):
        return self._states[kind]

    def note(self, text):
        self.wrote = False

    async def converge(self, intent):
        self.wrote = True
        return Outcome(intent, self._result)

    async def writes(self, stored, failure, result=Result.APPLIED, **options):
        self._result = result
        existing = Klusterlet(name="k", conditions=(stored,) if stored else ())
        await report_failure(self, Source(Klusterlet), existing, failure, **options)
        return self.wrote


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        (THEIRS, False),
        (None, True),
        (replace(THEIRS, status="False"), True),
        (replace(THEIRS, reason="Other"), True),
        (replace(THEIRS, observed_generation=2), True),
    ],
)
async def test_only_a_difference_in_the_message_is_left(stored, written):
    assert await Reconciles().writes(stored, OURS) is written


@pytest.mark.parametrize("result", Result)
async def test_a_new_cause_is_written_until_it_is_stored(result):
    key = Reconciles()
    assert not await key.writes(THEIRS, OURS)
    assert await key.writes(THEIRS, NEWS, result)

    assert await key.writes(THEIRS, NEWS) is (result not in (Result.APPLIED, Result.UNCHANGED))


async def test_rewording_at_start_costs_one_write():
    key = Reconciles()
    assert [await key.writes(THEIRS, OURS, at_start=True) for _ in range(2)] == [True, False]
