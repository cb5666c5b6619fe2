"""Show a change to a person. The values of Secrets never appear."""

import difflib
from typing import Any

import yaml

from ocm_async.apis.base import codec
from ocm_async.kube.resource import Json
from ocm_async.runtime.intents import Change

HIDDEN = "(hidden)"
HIDDEN_AND_CHANGED = "(hidden, changed)"

_LONGEST_LINE = 200
_CONTEXT_LINES = 3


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
    return before, after


def diff_lines(change: Change[Any], api_version: str = "") -> list[str]:
    """Lines of YAML, each starting with "+", "-" or a space."""
    before, after = (_yaml_lines(side) for side in both_sides(change, api_version))
    if not before or not after:
        lines = [f"- {line}" for line in before] + [f"+ {line}" for line in after]
    else:
        hunks = list(difflib.unified_diff(before, after, n=_CONTEXT_LINES))[3:]  # without headers
        lines = ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in hunks]
    return [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in lines]


def _map_at(body: Json | None, path: tuple[str, ...]) -> Json:
    found = body or {}
    for step in path:
        found = found.get(step) or {}
    return found


def _hide(before: Json, after: Json) -> None:
    for key, value in after.items():
        after[key] = HIDDEN if before.get(key, value) == value else HIDDEN_AND_CHANGED
    before.update(dict.fromkeys(before, HIDDEN))


def _yaml_lines(body: Json | None) -> list[str]:
    if body is None:
        return []
    # The heading of a step already names the object.
    metadata = {key: it for key, it in body["metadata"].items() if key not in ("name", "namespace")}
    shown = {key: value for key, value in (body | {"metadata": metadata}).items() if value != {}}
    return (
        yaml.dump(shown, Dumper=yaml.CSafeDumper, sort_keys=False, width=1 << 30).splitlines()
        if shown
        else []
    )
