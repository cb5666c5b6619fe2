"""Accept what the server or an admission webhook adds to our writes.

The reply to a write holds no other client's change, so whatever it has beyond the request was added
on the way in. Taking that out again would only have it put back. A value of ours that was altered
or dropped is no addition: the object is then not as it should be, and that ends as a write fight.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from ocm_async.apis.base.record import Part

P = TypeVar("P", bound=Part)

# By field of the record: the added keys of a map, the added items of a list, the additions to a
# nested record, or a whole value.
Additions = dict[str, Any]

_DEFAULTS: dict[type[Part], dict[str, Any]] = {}


def added_to(asked: P, stored: P, earlier: Additions) -> Additions:
    found = dict(earlier)
    for name, default in _defaults(type(asked)).items():
        ours, theirs = getattr(asked, name), getattr(stored, name)
        if ours == theirs:
            continue
        if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
            if added := {key: value for key, value in theirs.items() if key not in ours}:
                found[name] = found.get(name, {}) | added
        elif isinstance(ours, tuple) and isinstance(theirs, tuple):
            if all(item in theirs for item in ours):
                known = [item for item in found.get(name, ()) if item in ours]
                found[name] = (*known, *(item for item in theirs if item not in ours))
        elif isinstance(ours, Part) and type(ours) is type(theirs):
            within = found.get(name)
            if added := added_to(ours, theirs, within if isinstance(within, dict) else {}):
                found[name] = added
        elif ours == default:
            found[name] = theirs
    return found


def keeping(additions: Additions, before: P, after: P) -> P:
    """`after`, with those of the additions that `before` still has."""
    kept: dict[str, Any] = {}
    defaults = _defaults(type(after))
    for name, added in additions.items():
        has, wanted = getattr(before, name), getattr(after, name)
        if isinstance(has, Mapping) and isinstance(wanted, Mapping):
            kept[name] = {key: it for key, it in has.items() if added.get(key) == it} | dict(wanted)
        elif isinstance(has, tuple) and isinstance(wanted, tuple):
            whole = (*wanted, *(item for item in has if item in added and item not in wanted))
            same = len(whole) == len(has) and all(item in has for item in whole)
            kept[name] = has if same else whole
        elif isinstance(has, Part) and type(has) is type(wanted) and isinstance(added, dict):
            kept[name] = keeping(added, has, wanted)
        elif has == added and wanted == defaults[name]:
            kept[name] = has
    return replace(after, **kept)


def _defaults(kind: type[Part]) -> dict[str, Any]:
    """Of the fields that we write."""
    if kind not in _DEFAULTS:
        _DEFAULTS[kind] = {
            it.name: it.default for it in fields(kind) if it.metadata.get("write", True)
        }
    return _DEFAULTS[kind]
