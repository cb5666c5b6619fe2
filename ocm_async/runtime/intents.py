"""What a controller asks for, the change that follows from it, and what came of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Generic

from ocm_async.apis import codec
from ocm_async.apis.record import EMPTY, R
from ocm_async.kube.errors import Failure
from ocm_async.runtime.source import Source


class Terminal(Failure):
    """Retrying cannot help. It is reported once, and the key waits for its next change."""


class Occupied(Failure):
    """The name is taken by an object that is not ours. No watch may see it go, so we poll."""

    retry_after = 2.0


class Paused(Failure):
    """The target of a write, or its cluster, carries the pause annotation."""


def overlay(existing: R, wanted: R) -> R:
    """Take `wanted`'s content whole, merge in its labels and annotations, and keep the rest."""
    changes: dict[str, Any] = {
        name: getattr(wanted, name)
        for name in codec.content_fields(type(wanted))
        if getattr(wanted, name) != getattr(existing, name)
    }
    for name in ("labels", "annotations"):
        ours: Mapping[str, str] = getattr(wanted, name, EMPTY)
        if ours and not ours.items() <= getattr(existing, name).items():
            changes[name] = {**getattr(existing, name), **ours}
    return replace(existing, **changes) if changes else existing


@dataclass(slots=True)
class Present(Generic[R]):
    """The object must exist. If it does, `amend(existing, wanted)` says what it should become.

    `amend` may be shown an object outside the source's selection, and may raise `Occupied`.
    A change to an immutable field deletes the object and creates it again.
    """

    source: Source[R]
    wanted: R
    reason: str
    amend: Callable[[R, R], R] = overlay


@dataclass(slots=True)
class Update(Generic[R]):
    """An object that was read as `before` must become `after`, unless it has changed since.

    One update changes either the status or the rest. `put` is for credentials without `patch`.
    """

    source: Source[R]
    before: R
    after: R
    reason: str
    put: bool = False


@dataclass(slots=True)
class Absent(Generic[R]):
    """Exactly this object, at this version, must go. None, as from a cache miss, asks nothing."""

    source: Source[R]
    existing: R | None
    reason: str


Intent = Present[R] | Update[R] | Absent[R]


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"


@dataclass(slots=True)
class Change(Generic[R]):
    action: Action
    before: R | None
    after: R | None
    target: R  # `after`, or else `before`


class Result(StrEnum):
    UNCHANGED = "unchanged"
    APPLIED = "applied"
    PLANNED = "planned"  # by a dry run
    PAUSED = "paused"
    FAILED = "failed"


@dataclass(slots=True)
class Outcome(Generic[R]):
    """With no `error`, carry on as if the intent holds: `object` is then real or a placeholder."""

    intent: Intent[R]
    result: Result
    object: R | None = None
    change: Change[R] | None = None
    error: Failure | None = None
    independent: bool = False  # one of several that were sent side by side

    @property
    def action(self) -> Action | None:
        return self.change.action if self.change else None


def change_from(before: R, after: R) -> Change[R] | None:
    if after is before or after == before:
        return None
    action = Action.REPLACE if before.must_be_replaced_to_become(after) else Action.UPDATE
    return Change(action, before, after, after)
