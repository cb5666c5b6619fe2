"""Built-in kinds of the core group."""

import base64
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator

from ocm_async.apis.base.record import EMPTY, OUR_PREFIX, Object, SharedMap, Word, at, record
from ocm_async.apis.meta import Owners
from ocm_async.kube.resource import Resource

EVENTS = Resource("", "v1", "events", "Event")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")


def _keep_ours(annotations: Any) -> Any:
    if not isinstance(annotations, Mapping):
        return annotations
    return {key: value for key, value in annotations.items() if key.startswith(OUR_PREFIX)}


# Patches go key by key, so the others are safe.
OurAnnotations = Annotated[SharedMap, BeforeValidator(_keep_ours)]


@record
class Namespace(Object):
    resource: ClassVar = Resource("", "v1", "namespaces", "Namespace", namespaced=False)
    metadata_only: ClassVar = True

    annotations: OurAnnotations = at("metadata", "annotations", default=EMPTY)


@record
class ServiceAccount(Object):
    resource: ClassVar = Resource("", "v1", "serviceaccounts", "ServiceAccount")
    metadata_only: ClassVar = True


@record
class ConfigMap(Object):
    resource: ClassVar = Resource("", "v1", "configmaps", "ConfigMap")

    annotations: SharedMap = at("metadata", "annotations", default=EMPTY)
    owners: Owners = at("metadata", "ownerReferences", default=())
    data: SharedMap = EMPTY
    binary_data: SharedMap = EMPTY  # base64, as on the wire
    immutable: bool = False

    def must_be_replaced_to_become(self, wanted: Self) -> bool:
        same = (self.data, self.binary_data) == (wanted.data, wanted.binary_data)
        return self.immutable and not (same and wanted.immutable)


@record
class Secret(Object):
    resource: ClassVar = Resource("", "v1", "secrets", "Secret")
    secret_paths: ClassVar = (("data",),)

    # `kubectl apply` repeats the payload in an annotation.
    annotations: Mapping[str, str] = at("metadata", "annotations", default=EMPTY, repr=False)
    owners: Owners = at("metadata", "ownerReferences", default=())
    created: str = at("metadata", "creationTimestamp", default="", write=False)
    type: Word = "Opaque"
    data: Mapping[str, str] = at("data", default=EMPTY, repr=False)  # base64, as on the wire
    immutable: bool = False

    def value(self, key: str) -> bytes | None:
        return base64.b64decode(self.data[key]) if key in self.data else None

    def must_be_replaced_to_become(self, wanted: Self) -> bool:
        frozen = self.immutable and not (self.data == wanted.data and wanted.immutable)
        return frozen or self.type != wanted.type

    def secret_values(self) -> Iterator[str]:
        return wire_and_plain(self.data)


def to_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def wire_and_plain(data: Mapping[str, str]) -> Iterator[str]:
    """Each base64 value as it is sent, and as the text that it stands for."""
    for value in data.values():
        yield value
        try:
            yield base64.b64decode(value).decode(errors="ignore").strip()
        except ValueError:
            continue
