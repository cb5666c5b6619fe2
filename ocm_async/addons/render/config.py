"""What an AddOnDeploymentConfig and a cluster's annotation ask of a rendering."""

import base64
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import re2
from pydantic import AfterValidator, TypeAdapter, ValidationError

from ocm_async.addons.render.limits import LARGEST_CONFIG, MOST_RULES, Place, RenderError, at_most
from ocm_async.addons.render.replicas import ReplicaConfig
from ocm_async.addons.render.typed import WrongType, typed
from ocm_async.apis.addon_template import AddOnDeploymentConfig
from ocm_async.apis.base.record import NULL_IS_EMPTY, Part, at, record
from ocm_async.apis.cluster import IMAGE_REGISTRIES
from ocm_async.kube.resource import Json

T = TypeVar("T")

_LONGEST_PATTERN = 512
_MEMORY_PER_PATTERN = 2 * 2**20
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|$)|\\.", re.DOTALL)
SURROGATE = re.compile(r"[\ud800-\udfff]")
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
    """Go replaces each byte that is no UTF-8, where Python would replace a run of them."""
    return SURROGATE.sub("\ufffd", base64.b64decode(text).decode(errors="surrogateescape"))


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
        return bool(_matcher(self.container_id)(container_id))


@record
class Config(Part):
    """Shared by many renderings, so nothing in it is ever changed."""

    replica_configs: Annotated[tuple[ReplicaConfig, ...], NULL_IS_EMPTY] = ()
    registries: tuple[Mirror, ...] | None = None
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


_CONFIG = TypeAdapter(Config)


def read_config(config: AddOnDeploymentConfig | None, image_registries: str) -> Config:
    """The cluster's annotation gives the registries, unless the config has that key."""
    try:
        of_cluster = _annotated_mirrors(image_registries or "{}")
    except (ValueError, TypeError, RecursionError) as error:
        cause = f"the cluster's annotation {IMAGE_REGISTRIES}: Invalid JSON: {error}"
        raise RenderError(cause, "correct that annotation") from None
    result = Config()
    if config:
        at_most(LARGEST_CONFIG, len(config.spec), "the AddOnDeploymentConfig has {} bytes")
        result = parse(
            _CONFIG, config.spec, f"AddOnDeploymentConfig {config.key}", Place("config", ("spec",))
        )
    if result.registries is None:
        result = replace(result, registries=of_cluster)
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


def _annotated_mirrors(text: str) -> tuple[Mirror, ...]:
    """Read the annotation as Go's encoding/json fills a struct.

    Keys match in any case, a null changes no string, and a repeated list is laid over the first.
    """
    rules: list[dict[str, str]] = []
    # A number matters only by its type. `int` refuses NaN and Infinity, as Go does.
    parsed = json.loads(text, object_pairs_hook=tuple, parse_int=float, parse_constant=int)
    for _, items in _fields(parsed, "registries"):
        if not isinstance(items, list | None):
            raise TypeError("registries must be a list")
        rules = [rules[at] if at < len(rules) else {} for at in range(len(items or ()))]
        for rule, item in zip(rules, items or (), strict=True):
            for key, value in _fields(item, "source", "mirror"):
                if not isinstance(value, str | None):
                    raise TypeError(f"{key} must be a string")
                rule |= {} if value is None else {key: SURROGATE.sub("\ufffd", value)}
    return tuple(Mirror(**rule) for rule in rules)


def _fields(pairs: object, *names: str) -> list[tuple[str, Any]]:
    if not isinstance(pairs, tuple | None):
        raise TypeError(f"expected an object with {' and '.join(names)}")
    return [(name, value) for key, value in pairs or () if (name := key.casefold()) in names]


@lru_cache(maxsize=2 * MOST_RULES)
def _matcher(container_id: str) -> Callable[[str], object]:
    """RE2 has Go's syntax and takes linear time. A pattern that Go refuses matches nothing."""
    pattern = ":".join(".+" if part == "*" else part for part in container_id.split(":"))
    options = re2.Options()
    options.log_errors, options.max_mem = False, _MEMORY_PER_PATTERN
    with suppress(re2.error):
        if r"\C" not in _ESCAPE.findall(pattern):  # any byte, which only RE2 has
            search: Callable[[str], object] = re2.compile(f"^{pattern}$", options).search
            return search
    return lambda text: None
