import math

import pytest

from ocm_async.addons.model.outcome import ClusterStatus, Phase
from ocm_async.addons.model.rollout import Seen
from ocm_async.addons.model.strategy import BadOption, parse
from ocm_async.apis.addon_configs import RolloutOptions, RolloutStrategy
from tests.unit.rollout.test_machine import started


def progressive(per_group=0, gated=False, **options):
    given = RolloutStrategy(type="Progressive", progressive=RolloutOptions(**options))
    return parse(given, per_group, gated=gated)


@pytest.mark.parametrize(
    ("concurrency", "per_group", "total", "admitted"),
    [
        (2, 0, 10, 2),
        ("25%", 0, 10, 3),
        ("7%", 0, 100, 7),
        (0, 4, 10, 4),
        (0, "50%", 10, 5),
        (0, 0, 10, 10),
        ("0%", 4, 10, 10),
        (-1, 0, 10, 10),
        (11, 0, 10, 10),
    ],
)
def test_the_window(concurrency, per_group, total, admitted):
    rollout = started(progressive(per_group, max_concurrency=concurrency))
    waiting = [Seen(f"c{number}", ClusterStatus(0, Phase.WAITING)) for number in range(total)]
    assert len(rollout.step(waiting, 0).admitted) == admitted


def test_more_failures_than_clusters_tolerates_them_all():
    assert progressive(max_failures=99).max_failures.of(4) == 4


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("None", math.inf), ("", math.inf), ("0s", 0), ("90m", 5400), ("1h30m", 5400), ("1.5s", 1.5)],
)
def test_a_deadline(text, seconds):
    assert progressive(progress_deadline=text).deadline == seconds


def test_a_gate_always_has_a_deadline():
    assert progressive(gated=True).deadline == 600
    assert progressive(gated=True, progress_deadline="1m").deadline == 60


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("progress_deadline", it) for it in ("5min", "5", 5, "1d", "9" * 5000 + "s", "1|")),
        *(("max_failures", it) for it in ("2", "two", "2.5%", "")),
        ("min_success_time", "soon"),
    ],
)
def test_a_bad_option_is_named_in_a_short_message(option, value):
    with pytest.raises(BadOption, match=r"^rolloutStrategy\.progressive\.\w+ is .{1,140}$"):
        progressive(**{option: value})


def test_an_unknown_type_is_a_bad_option():
    with pytest.raises(BadOption, match=r"rolloutStrategy\.type is 'Canary'"):
        parse(RolloutStrategy(type="Canary"))


@pytest.mark.parametrize(("text", "of_ten"), [("2", 2), (" 3 ", 3), ("25%", 3), ("0", 0)])
def test_max_inconclusive_is_a_number_or_a_percentage(text, of_ten):
    assert parse(None, max_inconclusive=text).max_inconclusive.of(10) == of_ten


@pytest.mark.parametrize("text", ["", "-1", "few", "2.5"])
def test_a_bad_max_inconclusive_is_named(text):
    with pytest.raises(BadOption, match="max-inconclusive is"):
        parse(None, max_inconclusive=text)
