"""Set our conditions on an object whose other conditions belong to others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ocm_async.apis.meta import Condition, HasConditions, find_condition, with_condition
from ocm_async.runtime.context import Context
from ocm_async.runtime.intents import Edit
from ocm_async.runtime.source import Source

C = TypeVar("C", bound=HasConditions)


def set_conditions(
    source: Source[C], existing: C, wanted: Sequence[Condition], reason: str = ""
) -> Edit[C]:
    def edit(current: C) -> C:
        conditions = current.conditions
        for condition in wanted:
            conditions = with_condition(conditions, condition)
        unchanged = conditions is current.conditions
        return current if unchanged else replace(current, conditions=conditions)

    reason = reason or ", ".join(f"{it.type} is {it.status} ({it.reason})" for it in wanted)
    return Edit(source, existing, edit, reason)


class FailureMessages(dict[str, str | None]):
    """A key's state: our own message for each condition type that reports a failure."""


async def report_failure(
    ctx: Context, source: Source[C], existing: C, failure: Condition, *, at_start: bool = False
) -> None:
    """Set a condition that upstream may set too, in other words, without a fight over the words.

    A stored condition that differs only in its message stays until our own message changes. At the
    start of a term there is none to compare with, and it stays then too. `at_start` spends a write
    on it instead, so that a cause that changed while we were down is told.

    Call `ctx.forget(FailureMessages)` when the failure ends.
    """
    ours, stored = ctx.state(FailureMessages), find_condition(existing.conditions, failure.type)
    if stored is not None and _without_words(stored) == _without_words(failure):
        if not at_start:
            ours.setdefault(failure.type, failure.message)
        if failure.type in ours and ours[failure.type] == failure.message:
            ctx.note(f"{failure.type} already gives the reason {failure.reason}")
            return
    outcome = await ctx.converge(set_conditions(source, existing, [failure]))
    # A write that failed or was only planned leaves the change still to be told.
    if outcome.holds:
        ours[failure.type] = failure.message


def _without_words(condition: Condition) -> Condition:
    return replace(condition, message=None, last_transition_time=None)
