"""What a controller tells the brake."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

from ocm_async.apis.base.record import Key
from ocm_async.brake.ledger import LEDGER
from ocm_async.runtime import Source


class Parts(NamedTuple):
    """For a group whose limits apply to each of its parts, and not to the whole."""

    largest: int  # the size of the largest part
    is_mass_removal: Callable[[Set[str]], bool]  # of the members with these fingerprints


@dataclass(frozen=True, kw_only=True)
class Group:
    """Objects that one cause can remove together, and the words for a hold on them."""

    name: str  # in the log and the metric
    source: Source[Any] | None  # None if the members are no stored objects, and carry no ledger
    members: Sequence[Any]  # the live ones
    command: Callable[[str], str]  # that approves with this code
    holding: str  # a sentence with {held} and {size}
    remedy: str
    ledger: str = LEDGER  # its annotation, which two groups of the same objects must not share
    arriving: int = 0  # members that are about to be created
    # Carries the ledger when no member will stay to do so.
    definition: tuple[Source[Any], Any] | None = None
    is_paused: Callable[[Any], bool] = lambda member: member.paused
    parts: Parts | None = None


class Survey(NamedTuple):
    """What a controller has found out about a group's members."""

    unwanted: Set[Key]
    approval: str = ""
    doubt: str = ""  # why the cause may be a slip or a restore. Then all removals are held.
    undecided: bool = False  # more members may turn out to be wanted, so none may go yet
    # Members that stay as they are, in a hold or out of it. They count for nothing meanwhile.
    unknown: Set[Key] = frozenset()
