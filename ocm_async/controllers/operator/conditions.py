"""Write our conditions to a Klusterlet or ClusterManager, and leave all others as they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ocm_async.apis.meta import Condition, with_condition
from ocm_async.apis.operator import Installation
from ocm_async.runtime.intents import Update
from ocm_async.runtime.source import Source

Owner = TypeVar("Owner", bound=Installation)

# Messages quote other people's Secrets, and the CRDs refuse one of over 32,768 characters.
LONGEST_MESSAGE = 8192


class Finding(NamedTuple):
    """A condition without its type. All three are wire formats that upstream also writes."""

    status: bool
    reason: str
    message: str

    def as_condition(self, condition_type: str, generation: int | None) -> Condition:
        return Condition(
            type=condition_type,
            status=str(self.status),
            reason=self.reason,
            message=self.message[:LONGEST_MESSAGE],
            observed_generation=generation,
        )


def status_update(
    source: Source[Owner], owner: Owner, wanted: Sequence[Condition]
) -> Update[Owner]:
    conditions = owner.conditions
    for condition in wanted:
        conditions = with_condition(conditions, condition)
    reason = ", ".join(f"{each.type} is {each.status} ({each.reason})" for each in wanted)
    return Update(source, owner, replace(owner, conditions=conditions), reason)
