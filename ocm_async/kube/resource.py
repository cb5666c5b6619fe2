"""Where a kind lives on an API server, and how to select part of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ocm_async.kube.errors import BadName
from ocm_async.memo import MIB, memoized

Json = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    """A kind's API group, version and plural, which give its URL paths."""

    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool = True
    # Discovery may choose one of these instead; the record must understand each of them.
    other_versions: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @cached_property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"

    def collection(self, namespace: str = "") -> str:
        if namespace and self.namespaced:
            return f"{self.root}/namespaces/{_segment(namespace)}/{self.plural}"
        return f"{self.root}/{self.plural}"

    def path(self, namespace: str, name: str, subresource: str = "") -> str:
        path = f"{self.collection(namespace)}/{_segment(name)}"
        return f"{path}/{subresource}" if subresource else path


@dataclass(frozen=True)
class Selection:
    """The part of a resource that a list or watch asks the server for."""

    namespace: str = ""
    name: str = ""
    # A value of None asks only that the label exists.
    labels: tuple[tuple[str, str | None], ...] = ()
    metadata_only: bool = False

    def parameters(self) -> dict[str, str]:
        parameters = {}
        if self.labels:
            parameters["labelSelector"] = ",".join(
                _literal(key) if value is None else f"{_literal(key)}={_literal(value)}"
                for key, value in self.labels
            )
        if self.name:
            parameters["fieldSelector"] = f"metadata.name={_literal(self.name)}"
        return parameters


def revision(version: str) -> int:
    """A resource version as the number that etcd gave it, or 0 if it is none."""
    return int(version) if version.isdecimal() else 0


@memoized(MIB)
def _segment(text: str) -> str:
    """Names come from other people's objects, so none may steer a request to another path."""
    if text in ("", ".", "..") or "/" in text:
        raise BadName(f"{text!r} is not a valid object name")
    return quote(text, safe="")


def _literal(text: str) -> str:
    """Escape selector syntax. Field selectors unescape it and label selectors refuse it."""
    return "".join(f"\\{letter}" if letter in "\\,=" else letter for letter in text)
