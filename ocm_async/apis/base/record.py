"""How a kind is declared: a small frozen record whose fields name their place in the JSON.

pydantic validates at the edge, and the cache keeps only these records. A hub holds over a hundred
thousand of them, so values that repeat are stored once.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

from pydantic import AfterValidator, AliasGenerator, AliasPath, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from ocm_async.apis.base.sharing import SHARED, share_text
from ocm_async.kube.errors import Failure
from ocm_async.kube.resource import Json, Resource

T = TypeVar("T")

OUR_PREFIX = "ocm-async.io/"
PAUSED = f"{OUR_PREFIX}paused"


class FrozenMap(dict[str, str]):
    """A hashable string map. Records share them, so none is ever changed in place."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


EMPTY: Mapping[str, str] = FrozenMap()

# Go writes an empty list as null.
NULL_IS_EMPTY = BeforeValidator(lambda value: () if value is None else value)

Word = Annotated[str, AfterValidator(share_text)]
Words = Annotated[tuple[Word, ...], NULL_IS_EMPTY]
SharedMap = Annotated[Mapping[str, str], AfterValidator(FrozenMap), SHARED]


def at(*path: str, default: Any = dataclasses.MISSING, write: bool = True, **options: Any) -> Any:
    """Declare a field found at `path`. Without it, a field is found under its camelCase name.

    A field with `write=False` is derived or belongs to the server, and is never sent.
    """
    metadata = {"validation_alias": AliasPath(*path), "path": path, "write": write}
    return dataclasses.field(default=default, metadata=metadata, **options)


def doc(description: str, default: Any = dataclasses.MISSING) -> Any:
    """Declare a field of one of our own kinds, with its description for the CRD."""
    return dataclasses.field(default=default, metadata={"description": description})


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(at,))
def record(cls: type[T]) -> type[T]:
    return dataclasses.dataclass(frozen=True, slots=True, kw_only=True)(cls)


class Key(NamedTuple):
    namespace: str  # empty for a cluster-scoped object
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Conversion(NamedTuple):
    """Between the record's shape and another version's. Neither function changes its argument."""

    read: Callable[[Json], Json]  # takes a whole object
    write: Callable[[Json], Json]  # takes a new object or a merge patch


@record
class Part:
    """Base of every record, whole objects and nested parts alike."""

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=to_camel), hide_input_in_errors=True
    )


@record
class Object(Part):
    """Two objects are equal when all that we read of them is, whatever their versions."""

    resource: ClassVar[Resource]
    # Whether the record needs nothing but `metadata`, so that the server can leave the rest out.
    metadata_only: ClassVar[bool] = False
    # What the schema demands of a new object although the record has no field for it.
    required_on_create: ClassVar[Json] = {}
    # For each other API version, as "group/version", whose shape differs from the record's.
    conversions: ClassVar[Mapping[str, Conversion]] = {}
    # Paths of the maps whose values must never be shown.
    secret_paths: ClassVar[tuple[tuple[str, ...], ...]] = ()

    name: Word = at("metadata", "name")
    namespace: Word = at("metadata", "namespace", default="")
    uid: str = at("metadata", "uid", default="", write=False)
    version: str = at("metadata", "resourceVersion", default="", write=False, compare=False)
    labels: SharedMap = at("metadata", "labels", default=EMPTY)
    deleting: Annotated[bool, BeforeValidator(bool)] = at(
        "metadata", "deletionTimestamp", default=False, write=False
    )
    paused: Annotated[bool, BeforeValidator(lambda value: value != "false")] = at(
        "metadata", "annotations", PAUSED, default=False, write=False
    )

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @classmethod
    def prepared(cls, body: Json) -> Json:
        """The JSON to take fields from. A kind may add what it derives from the whole object."""
        return body

    @classmethod
    def definition(cls) -> Json:
        """Return the kind's CRD if the operator should create it where it is missing."""
        return {}

    def must_be_replaced_to_become(self, wanted: Self) -> bool:
        """Whether the server would refuse this change as an update of an immutable field."""
        return False

    def secret_values(self) -> Iterable[str]:
        """Text to strike out of any error that the server sends about this object."""
        return ()


R = TypeVar("R", bound=Object)


@dataclasses.dataclass(frozen=True, slots=True)
class Unreadable:
    """An object that exists but failed validation. It never counts as absent."""

    kind: str
    key: Key
    uid: str
    version: str = dataclasses.field(compare=False)
    problem: str


class UnreadableError(Failure):
    retry_after = 5.0

    def __init__(self, unreadable: Unreadable) -> None:
        super().__init__(f"{unreadable.kind} {unreadable.key} is unreadable: {unreadable.problem}")
