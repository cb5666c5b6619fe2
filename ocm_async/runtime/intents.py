"""The types that describe a write.

An *intent* (`Present`, `Edit`, `Update` or `Absent`) is what a controller wants to be true of one
object. A `Change` is the write that this takes, and an `Outcome` says how it went.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Generic

from ocm_async.apis.base import codec
from ocm_async.apis.base.record import EMPTY, R
from ocm_async.kube.errors import Conflict, Failure
from ocm_async.kube.resource import Json
from ocm_async.runtime.source import Source


class Terminal(Failure):
    """An error that retrying cannot fix. It is reported once, and the key waits for a change."""


class Occupied(Failure):
    """An object that is not ours has the name. Our watches may not select it, so we poll."""

    retry_after = 2.0


class Paused(Failure):
    """The target of a write carries the pause annotation."""


def merged(existing: R, wanted: R) -> R:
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
    """The intent that an object exists. If it does, it becomes `amend(existing, wanted)`.

    `amend` is applied as an `Edit` is. It may be given an object outside the source's selection,
    and may raise `Occupied`.
    A change to an immutable field deletes the object and creates it again.
    """

    source: Source[R]
    wanted: R
    reason: str
    amend: Callable[[R, R], R] = merged


@dataclass(slots=True)
class Edit(Generic[R]):
    """The intent that the function `edit` is applied to the object that was read as `existing`.

    `edit` is given the object's newest version, and again after a conflict, so it must be pure. It
    returns its argument if nothing is needed, and changes either the status or the rest. Edits of
    several controllers go in one request. `put` is for credentials without `patch`.
    """

    source: Source[R]
    existing: R
    edit: Callable[[R], R]
    reason: str
    put: bool = False


@dataclass(slots=True)
class Update(Generic[R]):
    """The intent that exactly the version `before` becomes `after`, in its status or the rest.

    If the object has changed since, that is a `Conflict`, and the reconcile decides again.
    """

    source: Source[R]
    before: R
    after: R
    reason: str


@dataclass(slots=True)
class Absent(Generic[R]):
    """The intent that exactly this version of an object is deleted. With None, nothing is."""

    source: Source[R]
    existing: R | None
    reason: str
    orphan: bool = False  # leave the objects that it owns


Intent = Present[R] | Edit[R] | Update[R] | Absent[R]


class Action(StrEnum):
    """The kind of write. `REPLACE` deletes the object and creates it again."""

    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"


@dataclass
class Change(Generic[R]):
    """One write to one object, with the object as it is before and after."""

    action: Action
    before: R | None
    after: R | None
    target: R  # `after`, or else `before`
    orphan: bool = False  # of a deletion

    @cached_property
    def patch(self) -> Json:
        return codec.merge_patch(self.before or self.target, self.target)


class Result(StrEnum):
    """What became of an intent."""

    UNCHANGED = "unchanged"
    APPLIED = "applied"
    PLANNED = "planned"  # by a dry run
    PAUSED = "paused"
    FAILED = "failed"


@dataclass(slots=True)
class Outcome(Generic[R]):
    """The result of converging one intent.

    If there is no `error`, carry on as if the intent is true. `object` is then the stored object,
    or in a dry run or a pause a placeholder for it.
    """

    intent: Intent[R]
    result: Result
    object: R | None = None
    change: Change[R] | None = None
    error: Failure | None = None
    controller: str = ""  # that asked for it

    @property
    def action(self) -> Action | None:
        return self.change.action if self.change else None

    @property
    def holds(self) -> bool:
        """Whether the intent is true on the server, and not only planned."""
        return self.result in (Result.APPLIED, Result.UNCHANGED)

    def unwrap(self) -> R:
        """Return the object, or raise the error, for a step that cannot go on without it."""
        if self.error:
            raise self.error
        if self.object is None:
            raise Conflict(409, f"the {self.intent.source.kind.resource.kind} has gone")
        return self.object


def change_from(before: R, after: R) -> Change[R] | None:
    if after is before or after == before:
        return None
    action = Action.REPLACE if before.must_be_replaced_to_become(after) else Action.UPDATE
    return Change(action, before, after, after)
