"""What an AddOnDeploymentConfig and a cluster's annotation ask of a rendering."""

import base64
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, StringConstraints, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from ocm_async.addons.render.limits import LARGEST_CONFIG, MOST_RULES, Place, RenderError, at_most
from ocm_async.addons.render.replicas import ReplicaConfig
from ocm_async.addons.render.typed import WrongType, typed
from ocm_async.apis.addon_template import AddOnDeploymentConfig
from ocm_async.apis.base.record import NULL_IS_EMPTY, Part, at, record
from ocm_async.apis.cluster import IMAGE_REGISTRIES
from ocm_async.kube.resource import Json

T = TypeVar("T")

_LONGEST_PATTERN = 512
# More of the path, a digest or a tag. A colon before a slash begins a port, of another registry.
_AFTER_SEGMENT = re.compile(r"$|[/@]|:[^/]*$")


def _as(type_name: str) -> AfterValidator:
    def convert(value: Any) -> Any:
        try:
            return typed(value, type_name, [])
        except WrongType as error:
            raise ValueError(str(error)) from None

    return AfterValidator(convert)


def _decoded(text: str) -> str:
    return base64.b64decode(text).decode(errors="replace")


@record
class Variable(Part):
    name: str
    value: str = ""


@record
class Mirror(Part):
    source: str = ""
    mirror: str = ""

    def apply(self, image: str, whole_segments: bool) -> str:
        source, mirror = self.source.removesuffix("/"), self.mirror.removesuffix("/")
        if not source:
            last = image.rpartition("/")[2]
            return f"{mirror}/{last}" if mirror else last
        rest = image.removeprefix(source)
        matches = image.startswith(source) and (not whole_segments or _AFTER_SEGMENT.match(rest))
        return mirror + rest if matches else image


@record
class Requirement(Part):
    container_id: str = at("containerID")
    resources: Annotated[Json, _as("Resources")] = at("resources")

    def matches(self, container_id: str) -> bool:
        return _matcher(self.container_id)(container_id)


@record
class Registries(Part):
    registries: tuple[Mirror, ...] | None = None


@record
class Config(Registries):
    """Shared by many renderings, so nothing in it is ever changed."""

    replica_configs: Annotated[tuple[ReplicaConfig, ...], NULL_IS_EMPTY] = ()
    variables: Annotated[tuple[Variable, ...], NULL_IS_EMPTY] = at(
        "customizedVariables", default=()
    )
    namespace: str = at("agentInstallNamespace", default="")
    node_selector: dict[str, str] | None = at("nodePlacement", "nodeSelector", default=None)
    tolerations: Annotated[list[Json] | None, _as("[]Toleration")] = at(
        "nodePlacement", "tolerations", default=None
    )
    http_proxy: str = at("proxyConfig", "httpProxy", default="")
    https_proxy: str = at("proxyConfig", "httpsProxy", default="")
    no_proxy: str = at("proxyConfig", "noProxy", default="")
    ca_bundle: Annotated[str, AfterValidator(_decoded)] = at("proxyConfig", "caBundle", default="")
    requirements: Annotated[tuple[Requirement, ...], NULL_IS_EMPTY] = at(
        "resourceRequirements", default=()
    )

    def mirrored(self, image: str, whole_segments: bool) -> str:
        """Each rule sees the original, and the last that changes it wins."""
        results = (rule.apply(image, whole_segments) for rule in reversed(self.registries or ()))
        return next((result for result in results if result != image), image)


_CONFIG, _REGISTRIES = TypeAdapter(Config), TypeAdapter(Registries)


def read_config(config: AddOnDeploymentConfig | None, image_registries: str) -> Config:
    """The cluster's annotation gives the registries, unless the config has that key."""
    where = f"the cluster's annotation {IMAGE_REGISTRIES}"
    of_cluster = parse(_REGISTRIES, image_registries or "{}", where, Place())
    result = Config()
    if config:
        at_most(LARGEST_CONFIG, len(config.spec), "the AddOnDeploymentConfig has {} bytes")
        result = parse(
            _CONFIG, config.spec, f"AddOnDeploymentConfig {config.key}", Place("config", ("spec",))
        )
    if result.registries is None:
        result = replace(result, registries=of_cluster.registries)
    at_most(MOST_RULES, len(result.registries or ()), "there are {} registries")
    at_most(MOST_RULES, len(result.requirements), "there are {} resourceRequirements")
    at_most(MOST_RULES, len(result.replica_configs), "there are {} replicaConfigs")
    for position, each in enumerate(result.requirements):
        at_most(_LONGEST_PATTERN, len(each.container_id), "a containerID has {} characters")
        if each.container_id.count(":") != 2:
            raise RenderError(
                f"invalid ContainerID: {each.container_id}",
                "write it as RESOURCE:WORKLOAD:CONTAINER",
                Place("config", ("spec", "resourceRequirements", position)),
            )
    return result


def parse(adapter: TypeAdapter[T], text: str | bytes, what: str, place: Place) -> T:
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, (what, ".".join(map(str, first["loc"])), first["msg"])))
        place = place._replace(path=(*place.path, *first["loc"]))
        raise RenderError(cause, "correct that field", place) from None


@lru_cache(maxsize=2 * MOST_RULES)
def _matcher(container_id: str) -> Callable[[str], bool]:
    """pydantic's engine takes linear time, as RE2 does. A pattern can keep `re` busy for ever."""
    pattern = ":".join(".+" if part == "*" else part for part in container_id.split(":"))
    try:
        adapter: TypeAdapter[str] = TypeAdapter(
            Annotated[str, StringConstraints(pattern=f"^{pattern}$")]
        )
    except SchemaError:
        return lambda text: False

    def matches(text: str) -> bool:
        try:
            adapter.validate_python(text)
        except ValidationError:
            return False
        return True

    return matches
