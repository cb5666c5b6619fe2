"""What the brake stores about a group, and how it is read back. It is a stored format.

The ledger is one annotation on one object of the group, its carrier. Whatever defines the group,
such as a ClusterManagementAddOn, belongs to others, who replace it at will. An object of our own
would need a namespace that `plan` cannot know. And a mark on each member would cost a request each.
"""

import re
from collections.abc import Iterable, Mapping, Set
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError

from ocm_async.apis.base.record import OUR_PREFIX, Object
from ocm_async.runtime import Terminal

LEDGER = f"{OUR_PREFIX}uninstall-brake"
APPROVAL = f"{OUR_PREFIX}approve-uninstall"
# Release 0.1.0 stored only the batches, and on the ClusterManagementAddOn. It is still read.
BATCHES = f"{OUR_PREFIX}held-uninstalls"
_EARLIER_KEYS = {LEDGER: (BATCHES,)}

_BATCH = re.compile(r"(\w+):([\w,]*)")


def fingerprint(member: Object) -> str:
    """The 48 random bits that end its UID. Thousands must fit into one annotation."""
    return member.uid[-12:]


def _split(members: Any) -> Any:
    return filter(None, members.split(",")) if isinstance(members, str) else members


Members = Annotated[
    frozenset[str], BeforeValidator(_split), PlainSerializer(lambda it: ",".join(sorted(it)))
]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def having(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Batch(_Stored):
    """Removals that were held together. It only ever shrinks."""

    code: str
    members: Members


class Wave(_Stored):
    """Removals that were allowed together."""

    at: float
    members: Members


class Baseline(_Stored):
    """How large the group was when removals began."""

    at: float
    size: int


class Allowance(_Stored):
    """What is left of an approval in advance, since its first use."""

    at: float
    until: float
    left: int
    members: Members = frozenset()  # covered by it, and not yet gone


class Ledger(_Stored):
    """Times are seconds since the epoch, since another process reads them."""

    serial: int = 0  # where several objects carry a ledger, the highest counts
    batches: tuple[Batch, ...] = ()  # oldest first
    waves: tuple[Wave, ...] = ()
    baseline: Baseline | None = None
    allowances: dict[str, Allowance] = {}  # by the approval's text

    @property
    def content(self) -> "Ledger":
        return self.having(serial=0)

    @property
    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def held(self, approvals: Set[str]) -> frozenset[str]:
        """An approval names a batch, and covers it and those before it."""
        named = [n for n, batch in enumerate(self.batches, 1) if batch.code in approvals]
        return members_of(self.batches[max(named, default=0) :])

    @property
    def code(self) -> str:
        """The approval that would release all that is held."""
        return self.batches[-1].code if self.batches else ""


def members_of(parts: Iterable[Batch | Wave | Allowance]) -> frozenset[str]:
    return frozenset(member for part in parts for member in part.members)


def carried(carrier: Any, key: str = LEDGER) -> dict[str, str]:
    """The annotations in which an object holds the ledger `key`, in any format."""
    annotations = carrier.annotations
    return {name: annotations[name] for name in _names(key) if name in annotations}


def stored_ledger(objects: Iterable[Any], key: str = LEDGER) -> Ledger:
    """The newest that these objects carry, or an empty one. A damaged one raises `Terminal`."""
    ledgers = [_read(each, key) for each in objects if carried(each, key)]
    return max(ledgers, key=lambda ledger: ledger.serial, default=Ledger())


def with_ledger(annotations: Mapping[str, str], key: str, ledger: Ledger | None) -> dict[str, str]:
    others = {name: value for name, value in annotations.items() if name not in _names(key)}
    return others | {key: ledger.text} if ledger else others


def _names(key: str) -> tuple[str, ...]:
    return key, *_EARLIER_KEYS.get(key, ())


def _read(carrier: Any, key: str) -> Ledger:
    if key in carrier.annotations:
        try:
            return Ledger.model_validate_json(carrier.annotations[key])
        except ValidationError:
            raise _damaged(carrier, key) from None
    batches = []
    for text in carrier.annotations[BATCHES].split():
        if not (parts := _BATCH.fullmatch(text)):
            raise _damaged(carrier, BATCHES)
        batches.append(Batch(code=parts[1], members=frozenset(parts[2].split(","))))
    return Ledger(batches=tuple(batches))


def _damaged(carrier: Object, annotation: str) -> Terminal:
    return Terminal(
        f"nothing is uninstalled while {annotation} is damaged on "
        f"{carrier.resource.kind} {carrier.key}; remove that annotation"
    )
