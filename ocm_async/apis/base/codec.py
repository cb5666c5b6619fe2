"""Convert between records and JSON, and express the difference of two records as a merge patch."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from ocm_async.apis.base.record import Key, Object, Part, R, Unreadable
from ocm_async.kube.resource import Json

T = TypeVar("T")


def _once_per_kind(function: Callable[[type[Any]], T]) -> Callable[[type[Any]], T]:
    return cache(function)  # type: ignore[return-value]  # mypy takes them for unhashable


class _Field(NamedTuple):
    name: str
    path: tuple[str, ...]
    default: Any


def decode(kind: type[R], body: Json) -> R | Unreadable:
    conversion = kind.conversions.get(body.get("apiVersion", ""))
    try:
        fields = kind.prepared(conversion.read(body) if conversion else body)
        decoded: R = _adapter(kind).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        return unreadable(kind, body, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    except (AttributeError, TypeError):  # from a conversion, or from preparing it
        return unreadable(kind, body, "it nests too deeply, or a field has the wrong type")
    return decoded


def unreadable(kind: type[Object], body: Json, problem: str) -> Unreadable:
    metadata = body["metadata"]
    uid, version = metadata.get("uid", ""), metadata.get("resourceVersion", "")
    return Unreadable(kind.resource.kind, key_of(body), uid, version, problem)


def key_of(body: Json) -> Key:
    return Key(body["metadata"].get("namespace", ""), body["metadata"]["name"])


def encode(part: Part) -> Json:
    """The writable fields that differ from their defaults. Never the body of a full update."""
    return _encoded(part, _writable(type(part)))


def to_version(kind: type[Object], body: Json, api_version: str) -> Json:
    """What `encode` or `merge_patch` gave, in the shape of the version that a cluster is sent."""
    conversion = kind.conversions.get(api_version)
    return conversion.write(body) if conversion else body


def merge_patch(before: Object, after: Object) -> Json:
    """Touches only what differs, so that fields and map keys which we do not read survive."""
    changed = [
        it for it in _writable(type(after)) if getattr(before, it.name) != getattr(after, it.name)
    ]
    return difference(_encoded(before, changed), _encoded(after, changed))


def difference(before: Json, after: Json) -> Json:
    """The JSON merge patch that leads from one to the other."""
    patch: Json = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict | None):
            if nested := difference(old, new or {}):
                patch[key] = nested
        elif old != new:
            patch[key] = new
    return patch


def apply_patch(body: Json, patch: Json) -> Json:
    """The result of a JSON merge patch (RFC 7386)."""
    result = dict(body)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            nested = isinstance(value, dict)
            result[key] = apply_patch(result.get(key) or {}, value) if nested else value
    return result


@_once_per_kind
def content_fields(kind: type[Object]) -> tuple[str, ...]:
    """The writable fields outside `metadata` and `status`."""
    return tuple(
        each.name for each in _writable(kind) if each.path[0] not in ("metadata", "status")
    )


@_once_per_kind
def _adapter(kind: type[Object]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@_once_per_kind
def _writable(kind: type[Part]) -> tuple[_Field, ...]:
    return tuple(
        _Field(field.name, field.metadata.get("path") or (to_camel(field.name),), field.default)
        for field in dataclasses.fields(kind)
        if field.metadata.get("write", True)
    )


def _encoded(part: Part, fields: Iterable[_Field]) -> Json:
    body: Json = {}
    for name, path, default in fields:
        if (value := getattr(part, name)) != default:
            parent = body
            for step in path[:-1]:
                parent = parent.setdefault(step, {})
            parent[path[-1]] = value if type(value) is str else _plain(value)
    return body


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Part):
        return encode(value)
    return dict(value) if isinstance(value, Mapping) else value
