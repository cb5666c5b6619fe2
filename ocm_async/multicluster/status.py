"""A wrapper's status: each cluster reports, and the state and conditions follow from that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ocm_async.apis.meta import Condition, Conditions, find_condition, timestamp, with_condition
from ocm_async.apis.multicluster import Report, State, Template, Wrapper
from ocm_async.multicluster.marks import is_copy
from ocm_async.runtime import Conflict
from ocm_async.text import abridged

NO_TARGETS = "One or more target clusters must be provided"
CONDITION_TYPES = {
    State.SUCCEEDED: "DeployComplete",
    State.FAILED: "DeployFailed",
    State.PENDING: "DeployPending",
}


class Answer(NamedTuple):
    """What a managed cluster says of one Delivery, or what the admin cluster says in its place."""

    state: State
    message: str


def stamped(report: Report, wrapper: Wrapper) -> Report:
    """Say that the report describes this spec of the wrapper."""
    return replace(report, observed_generation=wrapper.reportable_generation)


def with_report(wrapper: Wrapper, report: Report) -> Wrapper:
    """Set one cluster's entry, and touch no other."""
    if wrapper.report_of(report.name) is None:
        return replace(wrapper, reports=(*wrapper.reports, report))
    reports = tuple(report if each.name == report.name else each for each in wrapper.reports)
    return replace(wrapper, reports=reports)


def same_spec(current: Wrapper, seen: Wrapper) -> Wrapper:
    """For an edit, which must not land on a wrapper that now asks for something else."""
    if (current.generation, current.deleting) != (seen.generation, seen.deleting):
        raise Conflict(409, f"{current.resource.kind} {current.key} has changed")
    return current


def summed_up(wrapper: Wrapper, here: str, now: str | None = None) -> Wrapper:
    """Drop the entries that do not count, and derive the state and conditions from the rest."""
    # A copy never hears of the other clusters.
    counted = [here] if is_copy(wrapper) else [placed.name for placed in wrapper.placement]
    clusters = dict.fromkeys(counted)
    reports = {each.name: each for each in wrapper.reports if each.name in clusters}
    generation = wrapper.reportable_generation
    current = {k: it for k, it in reports.items() if it.observed_generation == generation}
    state, message = _overall_state(list(clusters), current)
    holds = Condition(
        type=CONDITION_TYPES[state], status="True", message=message, observed_generation=generation
    )
    return replace(
        wrapper,
        observed_generation=generation,
        state=state.value,
        reports=tuple(reports.values()),
        conditions=_conditions(wrapper.conditions, holds, now),
    )


def _overall_state(clusters: Sequence[str], reports: dict[str, Report]) -> tuple[State, str | None]:
    if not clusters:
        return State.FAILED, NO_TARGETS
    if failed := [each for each in reports.values() if each.state == State.FAILED]:
        if len(clusters) == 1:
            return State.FAILED, failed[0].message
        return State.FAILED, abridged(
            [f"{it.name}: {it.message or it.state}" for it in failed], "; "
        )
    done = {name for name, report in reports.items() if report.state == State.SUCCEEDED}
    if waiting := [name for name in clusters if name not in done]:
        return State.PENDING, f"Waiting for {abridged(waiting)}"
    return State.SUCCEEDED, reports[clusters[0]].message


def _conditions(stored: Conditions, holds: Condition, now: str | None) -> Conditions:
    # Verrazzano appends a condition with each report, so the last of a type is its latest.
    conditions = tuple({each.type: each for each in stored}.values())
    for other in CONDITION_TYPES.values():
        if other != holds.type and find_condition(conditions, other):
            ended = replace(holds, type=other, status="False", message=None)
            conditions = with_condition(conditions, ended, now)
    return with_condition(conditions, holds, now)


class Reporter:
    """A key's state. It words this cluster's entry so that it changes only when there is news.

    Writing a failure wakes the key, which then fails again. Servers may word one failure
    differently each time, so that pass must not write, or the two would spin with no backoff.
    """

    def __init__(self) -> None:
        self._just_failed = False
        self._template: Template | None = None

    def report(self, wrapper: Wrapper, cluster: str, state: State, message: str) -> Report:
        stored = wrapper.report_of(cluster)
        woken_by_own_write = self._just_failed and self._template == wrapper.template
        reworded = woken_by_own_write and state is State.FAILED
        self._just_failed, self._template = False, None
        if stored and stored.state == state and (reworded or stored.message == message):
            return stamped(stored, wrapper)
        news = Report(
            name=cluster, state=state.value, message=message, last_update_time=timestamp()
        )
        return stamped(news, wrapper)

    def wrote(self, wrapper: Wrapper, report: Report) -> None:
        """Say that `report` has been stored on `wrapper`, which is as it was before."""
        if report.state == State.FAILED and report != wrapper.report_of(report.name):
            self._just_failed, self._template = True, wrapper.template
