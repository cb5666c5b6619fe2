from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.apis.meta import Condition
from ocm_async.apis.multicluster import (
    ConfigMapTemplate,
    MultiClusterConfigMap,
    Placed,
    Report,
    State,
)
from ocm_async.multicluster.status import Reporter, summed_up, with_report

THEN, NOW = "2023-01-01T00:00:00Z", "2024-01-01T00:00:00Z"
OK, BAD, WAIT = State.SUCCEEDED, State.FAILED, State.PENDING


def report(name, state, message=None):
    return Report(name=name, state=state, message=message or f"{name} said", last_update_time=THEN)


def wrapper(placed, reports=(), **fields):
    """Each letter of `placed` is a cluster."""
    placement = tuple(Placed(name=name) for name in placed)
    entries = tuple(report(*each) for each in reports)
    return MultiClusterConfigMap(name="w", placement=placement, reports=entries, **fields)


@pytest.mark.parametrize(
    ("placed", "reports", "state", "message"),
    [
        ("", [], BAD, "One or more target clusters must be provided"),
        ("a", [], WAIT, "Waiting for a"),
        ("a", [("a", OK)], OK, "a said"),
        ("aa", [("a", OK)], OK, "a said"),
        ("a", [("a", BAD)], BAD, "a said"),
        ("a", [("a", "Unheard of")], WAIT, "Waiting for a"),
        ("a", [("a", BAD), ("a", OK)], OK, "a said"),
        ("a", [("a", OK), ("z", BAD)], OK, "a said"),
        ("ab", [("a", OK), ("b", WAIT)], WAIT, "Waiting for b"),
        ("abc", [("a", OK), ("b", BAD)], BAD, "b: b said"),
        ("abcde", [], WAIT, "Waiting for a, b, c, and 2 more"),
    ],
)
def test_effective_state(placed, reports, state, message):
    result = summed_up(wrapper(placed, reports), "local")

    assert result.state == state
    assert [(it.status, it.message) for it in result.conditions] == [("True", message)]


@pytest.mark.parametrize(
    ("entry", "described", "state"),
    [(OK, 2, OK), (OK, 1, WAIT), (OK, 3, WAIT), (OK, None, WAIT), (BAD, 2, BAD), (BAD, 1, WAIT)],
)
def test_only_a_report_of_this_generation_counts(entry, described, state):
    entries = (replace(report("a", entry), observed_generation=described),)
    edited = replace(wrapper("a", generation=2, observed_generation=1), reports=entries)

    result = summed_up(edited, "local")

    assert (result.state, result.observed_generation, result.reports) == (state, 2, entries)
    assert [it.observed_generation for it in result.conditions] == [2]


def test_a_copy_counts_this_cluster_alone():
    copy = wrapper("ab", [("a", OK), ("b", BAD)], labels={"ocm-async.io/copy": "true"})

    result = summed_up(copy, "a")

    assert (result.state, result.reports) == (OK, (report("a", OK),))


def test_conditions_are_compacted_and_keep_their_times_unless_they_turn():
    def said(kind, status="True", time=THEN, message=None):
        return Condition(type=kind, status=status, last_transition_time=time, message=message)

    stored = (said("DeployFailed"), said("Theirs"), *[said("DeployComplete")] * 3)

    result = summed_up(wrapper("a", [("a", OK)], conditions=stored), "local", NOW)

    assert result.conditions == (
        said("DeployFailed", "False", NOW),
        said("Theirs"),
        said("DeployComplete", message="a said"),
    )


ENTRIES = st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(State)))


@given(st.text("abc"), ENTRIES)
def test_summing_up_twice_changes_nothing(placed, reports):
    once = summed_up(wrapper(placed, reports), "local", THEN)

    assert summed_up(once, "local", NOW) == once


@given(ENTRIES)
def test_a_report_touches_no_other_entry(reports):
    before, ours = wrapper("abcd", reports), report("a", OK, "news")

    after = with_report(before, ours)

    assert after.report_of("a") == ours
    others = [[it for it in each.reports if it.name != "a"] for each in (before, after)]
    assert others[0] == others[1]


def test_the_same_news_keeps_its_time():
    stored = wrapper("a", [("a", OK, "done")])

    assert Reporter().report(stored, "a", OK, "done").last_update_time == THEN
    assert Reporter().report(stored, "a", OK, "other").last_update_time != THEN


@pytest.mark.parametrize(
    ("template", "messages"),
    [(None, ["x, y", "y, x"]), (ConfigMapTemplate(immutable=True), ["y, x", "y, x"])],
    ids=["echo", "edited"],
)
def test_a_failure_is_not_reworded_by_the_pass_that_its_own_write_caused(template, messages):
    reporter, before, failure = Reporter(), wrapper("a"), report("a", BAD, "x, y")
    reporter.wrote(before, failure)
    after = replace(with_report(before, failure), template=template)

    assert [reporter.report(after, "a", BAD, "y, x").message for _ in messages] == messages
