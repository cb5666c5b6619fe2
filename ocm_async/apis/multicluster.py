"""Verrazzano's wrappers: a template for a ConfigMap or Secret, and the clusters that get it."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Annotated, ClassVar

import orjson

from ocm_async.apis.base.codec import encode
from ocm_async.apis.base.record import (
    EMPTY,
    NULL_IS_EMPTY,
    Object,
    Part,
    SharedMap,
    Word,
    Words,
    at,
    record,
)
from ocm_async.apis.base.sharing import SHARED
from ocm_async.apis.core import ConfigMap, OurAnnotations, Secret, to_base64, wire_and_plain
from ocm_async.apis.meta import Conditions
from ocm_async.kube.resource import Json, Resource

GROUP = "clusters.verrazzano.io"

Child = ConfigMap | Secret


class State(StrEnum):
    PENDING = "Pending"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


@record
class Placed(Part):
    name: Word


@record
class Report(Part):
    """One cluster's entry in a wrapper's status."""

    name: Word
    state: Word
    last_update_time: Word
    message: Word | None = None
    # Of the wrapper that holds this entry. Verrazzano's CRDs have no such field.
    observed_generation: int | None = None


@record
class Template(Part):
    # The name and namespace are kept only so that a copy equals its original.
    name: Word = at("metadata", "name", default="")
    namespace: Word = at("metadata", "namespace", default="")
    labels: SharedMap = at("metadata", "labels", default=EMPTY)
    annotations: Mapping[str, str] = at("metadata", "annotations", default=EMPTY, repr=False)


@record
class ConfigMapTemplate(Template):
    data: SharedMap = EMPTY
    binary_data: SharedMap = EMPTY
    immutable: bool = False


@record
class SecretTemplate(Template):
    type: Word = ""
    data: Mapping[str, str] = at("data", default=EMPTY, repr=False)
    string_data: Mapping[str, str] = at("stringData", default=EMPTY, repr=False)


@record
class Wrapper(Object):
    child_kind: ClassVar[type[Child]]
    finalizer: ClassVar[str]

    generation: int = at("metadata", "generation", default=0, write=False)
    annotations: OurAnnotations = at("metadata", "annotations", default=EMPTY)
    finalizers: Words = at("metadata", "finalizers", default=())
    placement: Annotated[tuple[Placed, ...], NULL_IS_EMPTY, SHARED] = at(
        "spec", "placement", "clusters", default=()
    )
    template: Template | None = at("spec", "template", default=None)
    # Set if the template was left out of the cache. No server stores such a field in metadata.
    trimmed_digest: bytes = at("metadata", "trimmedDigest", default=b"", write=False)
    observed_generation: int | None = at("status", "observedGeneration", default=None)
    state: Word = at("status", "state", default="")
    conditions: Conditions = at("status", "conditions", default=())
    reports: Annotated[tuple[Report, ...], NULL_IS_EMPTY] = at("status", "clusters", default=())

    @property
    def trimmed(self) -> bool:
        return bool(self.trimmed_digest)

    @property
    def template_digest(self) -> bytes:
        return self.trimmed_digest or digest_of(encode(self.template or Template()))

    @property
    def reportable_generation(self) -> int | None:
        """None if the CRD would prune it, so that writing it would never end.

        Our CRDs give `status.observedGeneration` a default, and so every object shows which it is.
        """
        return None if self.observed_generation is None else self.generation

    def is_placed_on(self, cluster: str) -> bool:
        return any(placed.name == cluster for placed in self.placement)

    def report_of(self, cluster: str) -> Report | None:
        return next((each for each in reversed(self.reports) if each.name == cluster), None)

    def bare_child(self) -> Child:
        """The payload as the server will store it, under the wrapper's name."""
        raise NotImplementedError


@record
class MultiClusterConfigMap(Wrapper):
    resource: ClassVar = Resource(
        GROUP, "v1alpha1", "multiclusterconfigmaps", "MultiClusterConfigMap"
    )
    child_kind: ClassVar = ConfigMap
    finalizer: ClassVar = "multiclusterconfigmap.verrazzano.io"

    template: ConfigMapTemplate | None = at("spec", "template", default=None)

    def bare_child(self) -> ConfigMap:
        template = self.template or ConfigMapTemplate()
        return ConfigMap(
            namespace=self.namespace,
            name=self.name,
            data=template.data,
            binary_data=_as_stored(template.binary_data),
            immutable=template.immutable,
        )


@record
class MultiClusterSecret(Wrapper):
    resource: ClassVar = Resource(GROUP, "v1alpha1", "multiclustersecrets", "MultiClusterSecret")
    secret_paths: ClassVar = (
        ("spec", "template", "data"),
        ("spec", "template", "stringData"),
        ("spec", "template", "metadata", "annotations"),  # pasted from a Secret, they repeat it
    )
    child_kind: ClassVar = Secret
    finalizer: ClassVar = "multiclustersecret.verrazzano.io"

    template: SecretTemplate | None = at("spec", "template", default=None)

    def bare_child(self) -> Secret:
        template = self.template or SecretTemplate()
        return Secret(
            namespace=self.namespace,
            name=self.name,
            type=template.type or "Opaque",
            data=_as_stored(template.data) | _encoded(template.string_data),
        )

    def secret_values(self) -> Iterator[str]:
        if self.template:
            yield from wire_and_plain(self.template.data)
            yield from wire_and_plain(_encoded(self.template.string_data))


WRAPPERS: tuple[type[Wrapper], ...] = (MultiClusterConfigMap, MultiClusterSecret)


def digest_of(template: Json) -> bytes:
    return hashlib.sha256(orjson.dumps(template, option=orjson.OPT_SORT_KEYS)).digest()[:16]


def _encoded(texts: Mapping[str, str]) -> dict[str, str]:
    return {key: to_base64(text.encode()) for key, text in texts.items()}


def _as_stored(values: Mapping[str, str]) -> dict[str, str]:
    """The server encodes bytes afresh, so any other spelling of them would look like drift."""
    return {key: _canonical(value) for key, value in values.items()}


def _canonical(value: str) -> str:
    try:
        return to_base64(base64.b64decode(value.replace("\n", "").replace("\r", ""), validate=True))
    except ValueError:
        return value  # for the server to refuse
