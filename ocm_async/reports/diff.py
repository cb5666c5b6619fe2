"""Show a change to a person. The values of Secrets never appear."""

import difflib
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import orjson
import yaml

from ocm_async.apis import work_spec
from ocm_async.apis.base import codec
from ocm_async.apis.work import ManifestWork
from ocm_async.kube.resource import Json
from ocm_async.runtime.intents import Change

HIDDEN = "(hidden)"
HIDDEN_AND_CHANGED = "(hidden, changed)"

_LONGEST_LINE = 200
_CONTEXT_LINES = 3
# As in a proxy's address, which a config puts into the environment of every container.
_PASSWORD_IN_URL = re.compile(rb'(://[^/:@"\\\s]*:)[^/"\\\s]*@')


def both_sides(change: Change[Any], api_version: str = "") -> tuple[Json | None, Json | None]:
    """The fields that we read or write, before and after."""
    before, after = (
        codec.to_version(type(side), codec.encode(side), api_version) if side else None
        for side in (change.before, change.after)
    )
    if paths := change.target.secret_paths:
        # `kubectl apply` and its like repeat the payload in an annotation.
        for path in (*paths, ("metadata", "annotations")):
            _hide(_map_at(before, path), _map_at(after, path))
    if isinstance(change.target, ManifestWork):
        _hide_in_works(before or {}, after or {})
    return before, after


def diff_lines(change: Change[Any], api_version: str = "") -> list[str]:
    """Lines of YAML, each starting with "+", "-" or a space."""
    before, after = both_sides(change, api_version)
    manifests = []
    if isinstance(change.target, ManifestWork):
        manifests = list(_manifest_pairs(before or {}, after or {}))
        for side in filter(None, (before, after)):
            side["spec"] = work_spec.options_in(side.get("spec") or {})
    lines = _hunks(_yaml_lines(_headless(before)), _yaml_lines(_headless(after)))
    # One by one, since a hunk from the middle of a long list would not say what it is part of.
    for name, old, new in manifests:
        if old != new:
            lines += [f"  # {name}", *_hunks(_yaml_lines(old), _yaml_lines(new))]
    return [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in lines]


def _hunks(before: list[str], after: list[str]) -> list[str]:
    if not before or not after:
        return [f"- {line}" for line in before] + [f"+ {line}" for line in after]
    hunks = list(difflib.unified_diff(before, after, n=_CONTEXT_LINES))[3:]  # without headers
    return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in hunks]


def _hide_in_works(before: Json, after: Json) -> None:
    for side in (before, after):
        if "spec" in side:  # this also copies it: a rendering is shared
            text = work_spec.canonical(side["spec"])
            side["spec"] = orjson.loads(_PASSWORD_IN_URL.sub(rb"\1%s@" % HIDDEN.encode(), text))
    for _, *versions in _manifest_pairs(before, after):
        for old, new in zip_longest(*(work_spec.secrets_in(it) for it in versions)):
            for path in (("data",), ("stringData",), ("metadata", "annotations")):
                _hide(_payload(old, path), _payload(new, path))


def _manifest_pairs(before: Json, after: Json) -> Iterator[tuple[str, Json | None, Json | None]]:
    """Every manifest of two versions of a work, with its namesake in the other."""
    found: dict[work_spec.ManifestId, tuple[list[Json], list[Json]]] = {}
    for side, work in enumerate((before, after)):
        for manifest in work_spec.manifests_in(work.get("spec") or {}):
            found.setdefault(work_spec.manifest_id(manifest), ([], []))[side].append(manifest)
    for name, sides in found.items():
        yield from ((str(name), old, new) for old, new in zip_longest(*sides))


def _payload(secret: Any, path: tuple[str, ...]) -> Json:
    """Nothing has validated a manifest, and what should be a map may be the secret itself."""
    for step in path:
        if secret and secret.get(step) and not isinstance(secret[step], dict):
            secret[step] = HIDDEN
            return {}
        secret = secret and secret.get(step)
    return secret or {}


def _map_at(body: Json | None, path: tuple[str, ...]) -> Json:
    found = body or {}
    for step in path:
        found = found.get(step) or {}
    return found


def _hide(before: Json, after: Json) -> None:
    for key, value in after.items():
        after[key] = HIDDEN if before.get(key, value) == value else HIDDEN_AND_CHANGED
    before.update(dict.fromkeys(before, HIDDEN))


def _headless(body: Json | None) -> Json | None:
    """The heading of a step already names the object."""
    if body is None:
        return None
    metadata = {key: it for key, it in body["metadata"].items() if key not in ("name", "namespace")}
    return {key: value for key, value in (body | {"metadata": metadata}).items() if value != {}}


def _yaml_lines(body: Json | None) -> list[str]:
    if not body:
        return []
    return yaml.dump(body, Dumper=yaml.CSafeDumper, sort_keys=False, width=1 << 30).splitlines()
