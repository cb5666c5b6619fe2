"""Show a change to a person. The values of Secrets never appear."""

import difflib
import os
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import orjson
import yaml

from ocm_async import clock
from ocm_async.apis import work_spec
from ocm_async.apis.base import codec
from ocm_async.apis.work import ManifestWork
from ocm_async.kube.resource import Json
from ocm_async.runtime.intents import Change

HIDDEN = "(hidden)"
HIDDEN_AND_CHANGED = "(hidden, changed)"

_LONGEST_LINE = 200
_CONTEXT_LINES = 3
_LEAD = 40  # characters of a cut line that are kept at its start, and before its first difference
_NEARBY = 8  # lines, among which a changed line's counterpart is sought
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
    lines: list[str] = []
    for hunk in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        lines += ["  ..."] if lines else []
        for tag, old_start, old_end, new_start, new_end in hunk:
            old, new = before[old_start:old_end], after[new_start:new_end]
            if tag == "equal":
                lines += [f"  {line}" for line in old]
            else:
                lines += [*_from_difference("-", old, new), *_from_difference("+", new, old)]
    return lines


def _from_difference(sign: str, lines: list[str], others: list[str]) -> Iterator[str]:
    """Leave out the middle of a long line, so that its first difference survives the cut."""
    for index, line in enumerate(lines):
        nearby = others[max(0, index - _NEARBY) : index + _NEARBY]
        same = 0
        if len(sign + line) >= _LONGEST_LINE:
            same = max((len(os.path.commonprefix([line, it])) for it in nearby), default=0)  # noqa: RUF071
        late = same > _LONGEST_LINE - 2 * _LEAD
        yield f"{sign} {line[:_LEAD]}...{line[same - _LEAD :]}" if late else f"{sign} {line}"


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
    """Write each text of several lines as a block. PyYAML will not if, say, it has a tab."""
    texts: list[str] = []
    mark = f"text-{clock.random_hex(16)}-"

    def marked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: marked(it) for key, it in value.items()}
        if isinstance(value, list):
            return [marked(it) for it in value]
        if isinstance(value, str) and "\n" in value:
            texts.append(value)
            return f"{mark}{len(texts) - 1}"
        return value

    if not body:
        return []
    lines = []
    dumped = yaml.dump(marked(body), Dumper=yaml.CSafeDumper, sort_keys=False, width=1 << 30)
    for line in dumped.splitlines():
        head, found, number = line.partition(mark)
        if not found:
            lines.append(line)
            continue
        text, indent = texts[int(number)], " " * (len(head) - len(head.lstrip("- ")) + 2)
        lines.append(head + ("|" if text.endswith("\n") else "|-"))
        lines += [indent + it for it in text.removesuffix("\n").split("\n")]
    return lines
