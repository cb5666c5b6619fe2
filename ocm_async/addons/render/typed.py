"""Rewrite JSON as a trip through Kubernetes' Go types does.

OCM's manager sends every Deployment and DaemonSet on that trip, which adds some empty fields, drops
others and respells quantities. We write the same form, so that a handover changes no work.
"""

import re
from functools import cache
from typing import Any, NamedTuple

from ocm_async.addons.render.quantity import canonical_quantity
from ocm_async.addons.render.workload_fields import FIELDS
from ocm_async.kube.resource import Json

_DECLARED = dict(re.findall(r"^(\w+) = (.*(?:\n .*)*)", FIELDS, re.MULTILINE))
_ZEROS = {"str": "", "int": 0, "bool": False, "intstr": 0, "quantity": "0", "any": None}
_ACCEPTED = {"str": (str,), "int": (int,), "bool": (bool,), "intstr": (int, str)}


class WrongType(Exception):
    def __init__(self) -> None:
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(self.path)} has the wrong type".lstrip()


class _Shape(NamedTuple):
    types: dict[str, str]
    always: frozenset[str]


def typed(value: Any, type_name: str, unknown: list[str], keep_unknown: bool = False) -> Any:
    """Return a copy of `value` as a type of `workload_fields`, and note its `unknown` fields."""
    if type_name in _ZEROS:
        return _ZEROS[type_name] if value is None else _scalar(value, type_name)
    if type_name in _DECLARED:
        return _struct({} if value is None else value, _shape(type_name), unknown, keep_unknown)
    if value is None:
        return None
    if type_name[0] == "*":
        return typed(value, type_name[1:], unknown, keep_unknown)
    if type_name[0] == "[" and isinstance(value, list):
        return [typed(item, type_name[2:], unknown, keep_unknown) for item in value]
    if type_name[0] == "{" and isinstance(value, dict):
        return {
            key: typed(item, type_name[2:], unknown, keep_unknown) for key, item in value.items()
        }
    raise WrongType


def _scalar(value: Any, type_name: str) -> Any:
    if type_name == "any" or type(value) in _ACCEPTED.get(type_name, ()):
        return value
    if type_name == "quantity" and type(value) in (str, int, float):
        try:
            return canonical_quantity(_spelt(value))
        except ValueError:
            pass
    raise WrongType


def _spelt(quantity: str | float) -> str:
    if isinstance(quantity, float) and abs(quantity) >= 1e-6:
        return f"{quantity:.12f}".rstrip("0") if "e" in repr(quantity) else repr(quantity)
    return str(quantity).strip()


def _struct(value: Any, shape: _Shape, unknown: list[str], keep_unknown: bool) -> Json:
    if not isinstance(value, dict):
        raise WrongType
    result: Json = {}
    for name in (*value, *sorted(shape.always.difference(value))):
        if (type_name := shape.types.get(name)) is None:
            unknown.append(name)
            result |= {name: value[name]} if keep_unknown else {}
            continue
        try:
            item = typed(value.get(name), type_name, unknown, keep_unknown)
        except WrongType as error:
            error.path.insert(0, name)
            raise
        if item or name in shape.always or (item is not None and type_name[0] == "*"):
            result[name] = item
    return result


@cache
def _shape(name: str) -> _Shape:
    types, always = {}, set[str]()
    for word in _DECLARED[name].split():
        if word[0] == "+":
            types.update(_shape(word[1:]).types)
            always |= _shape(word[1:]).always
            continue
        field, _, type_name = word.partition(":")
        types[field.rstrip("!")] = type_name or "str"
        if field.endswith("!") or type_name in _DECLARED:  # Go never leaves out a struct
            always.add(field.rstrip("!"))
    return _Shape(types, frozenset(always))
