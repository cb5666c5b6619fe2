"""A Delivery carries one MultiClusterConfigMap or MultiClusterSecret to one cluster.

It lives on the admin cluster, in a namespace that only that cluster can read. The admin cluster's
operator writes its spec, and the cluster's agent its status.
"""

import hashlib
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, ClassVar

from pydantic import SkipValidation

from ocm_async.apis.base import codec
from ocm_async.apis.base.record import (
    EMPTY,
    OUR_PREFIX,
    Key,
    Object,
    Part,
    SharedMap,
    Unreadable,
    UnreadableError,
    Word,
    at,
    record,
)
from ocm_async.apis.multicluster import MultiClusterSecret, State, Wrapper, digest_of
from ocm_async.kube.resource import Json, Resource

KIND_LABEL = f"{OUR_PREFIX}source-kind"
LONGEST_MESSAGE = 512

_LONGEST_NAME = 253


class Withdrawal(StrEnum):
    """What a tombstone asks of the agent. Both delete the copy."""

    DELETE = "Delete"
    ORPHAN = "Orphan"  # its ConfigMap or Secret stays


@record
class SourceRef(Part):
    kind: Word
    namespace: Word
    name: Word
    uid: Word = ""
    generation: int = 0  # at which this content was written; an edit of the placement leaves it
    labels: SharedMap = EMPTY

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


@record
class Delivery(Object):
    resource: ClassVar = Resource(OUR_PREFIX.rstrip("/"), "v1alpha1", "deliveries", "Delivery")
    secret_paths: ClassVar = MultiClusterSecret.secret_paths

    generation: int = at("metadata", "generation", default=0, write=False)
    source: SourceRef = at("source", write=False)
    withdrawn: Withdrawal | None = at("withdrawn", default=None, write=False)
    template: SkipValidation[Json | None] = at(
        "template", default=None, write=False, repr=False, compare=False
    )
    digest: bytes = at("digest", default=b"", write=False)  # of the template
    # Set only on a record that is to be written: the whole spec, as a merge patch.
    spec: SkipValidation[Json | None] = at("spec", default=None, repr=False, compare=False)

    observed_generation: int = at("status", "observedGeneration", default=0)
    state: Word = at("status", "state", default="")
    message: Word = at("status", "message", default="")

    @classmethod
    def prepared(cls, body: Json) -> Json:
        """Whatever its cluster writes, it stays readable, so that it can still be withdrawn."""
        spec, status = body.get("spec") or {}, body.get("status") or {}
        sound = type(status.get("observedGeneration")) is int and status.get("state") in list(State)
        message = str(status.get("message") or "")[:LONGEST_MESSAGE]
        return {
            "metadata": body["metadata"],
            "status": status | {"message": message} if sound else {},
            "digest": digest_of(spec["template"]) if "template" in spec else b"",
            **{field: spec.get(field) for field in ("source", "withdrawn", "template")},
        }

    @property
    def answer(self) -> State | None:
        """What its cluster says of this very generation."""
        current = self.state and self.observed_generation == self.generation
        return State(self.state) if current else None

    def content(self, kind: type[Wrapper]) -> Wrapper:
        """Its source's name, labels and template. It raises if they do not fit the kind."""
        found = _decoded(kind, self.source, self.template)
        if isinstance(found, Unreadable):
            raise UnreadableError(found)
        return found

    def secret_values(self) -> Iterator[str]:
        if self.source.kind == MultiClusterSecret.resource.kind:
            written = codec.apply_patch({}, (self.spec or {}).get("template") or {})
            for template in (self.template, written):
                found = _decoded(MultiClusterSecret, self.source, template)
                yield from found.secret_values() if isinstance(found, Wrapper) else ()


def delivery_name(kind: type[Wrapper], source: Key) -> str:
    """The same in every cluster's namespace. A namespace has no dot, so no two sources share it."""
    name = f"{kind.child_kind.resource.kind.lower()}.{source.namespace}.{source.name}"
    if len(name) < _LONGEST_NAME:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:32]
    # Only shortened names have the full length.
    return f"{name[: _LONGEST_NAME - len(digest) - 1]}x{digest}"


def _decoded(kind: type[Wrapper], source: SourceRef, template: Any) -> Wrapper | Unreadable:
    metadata = {"namespace": source.namespace, "name": source.name, "labels": source.labels}
    return codec.decode(kind, {"metadata": metadata, "spec": {"template": template or {}}})
