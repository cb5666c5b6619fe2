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
    """A key's state: the last message that we set for each type of failure condition."""


async def report_failure(
    ctx: Context, source: Source[C], existing: C, failure: Condition, *, at_start: bool = False
) -> None:
    """Set a failure condition, without a write fight over its message.

    OCM's own controllers may set the same condition in other words. So a stored condition that
    differs only in its message is kept until our own message changes. A new leader has no earlier
    message to compare with, and keeps it too, unless `at_start` is set.

    Call `ctx.forget(FailureMessages)` when the failure ends.
    """
    ours, stored = ctx.state(FailureMessages), find_condition(existing.conditions, failure.type)
    if stored is not None and _without_message(stored) == _without_message(failure):
        if not at_start:
            ours.setdefault(failure.type, failure.message)
        if failure.type in ours and ours[failure.type] == failure.message:
            ctx.note(f"{failure.type} already gives the reason {failure.reason}")
            return
    outcome = await ctx.converge(set_conditions(source, existing, [failure]))
    # After a failed or only planned write, the next reconcile must try again.
    if outcome.holds:
        ours[failure.type] = failure.message


def _without_message(condition: Condition) -> Condition:
    return replace(condition, message=None, last_transition_time=None)
