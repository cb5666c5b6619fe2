"""What a check of a Klusterlet or ClusterManager found."""

from typing import NamedTuple

from ocm_async.apis.meta import Condition

# Messages quote other people's Secrets, and the CRDs refuse one of over 32,768 characters.
LONGEST_MESSAGE = 8192


class Diagnosis(NamedTuple):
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
