"""Rewrite JSON as a trip through Kubernetes' Go types does.

OCM's manager sends every Deployment and DaemonSet on that trip, which adds some empty fields, drops
others and respells quantities. We write the same form, so that a handover changes no work.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from ocm_async.addons.render.quantity import canonical_quantity
from ocm_async.addons.render.workload_fields import FIELDS
from ocm_async.kube.resource import Json

_DECLARED = dict(re.findall(r"^(\w+) = (.*(?:\n .*)*)", FIELDS, re.MULTILINE))
_ZEROS: Json = {"str": "", "bool": False, "quantity": "0", "time": None, "any": None}
_ZEROS |= dict.fromkeys(("int", "int32", "intstr"), 0)
_ACCEPTED = {"str": (str,), "int": (int,), "int32": (int,), "bool": (bool,), "intstr": (str,)}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)")
_ZERO_TIME = "0001-01-01T00:00:00Z"


class WrongType(Exception):
    def __init__(self) -> None:
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(self.path)} has the wrong type".lstrip()


class _Shape(NamedTuple):
    types: dict[str, str]
    always: frozenset[str]


def typed(value: Any, type_name: str, unknown: list[str], keep_unknown: bool = False) -> Any:
    """Return a copy of `value` as a type of `workload_fields`, and note its `unknown` fields.

    Go drops those, and wraps an int32 that overflows. `keep_unknown` leaves both as they are.
    """
    if type_name in _ZEROS:
        return _ZEROS[type_name] if value is None else _scalar(value, type_name, keep_unknown)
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


def _scalar(value: Any, type_name: str, exact: bool) -> Any:
    if type(value) is int and type_name in ("int32", "intstr"):
        wrapped = (value + 2**31) % 2**32 - 2**31
        if type_name == "int32" or wrapped == value:
            return value if exact else wrapped
    if type_name == "any" or type(value) in _ACCEPTED.get(type_name, ()):
        return value
    with suppress(ValueError, OverflowError):
        if type_name == "quantity" and type(value) in (str, int, float):
            return canonical_quantity(_spelt(value))
        if type_name == "time" and isinstance(value, str) and _TIME.fullmatch(value):
            moment = datetime.fromisoformat(value).astimezone(UTC)
            text = moment.isoformat(timespec="seconds").replace("+00:00", "Z")
            return None if text == _ZERO_TIME else text
    raise WrongType


def _spelt(quantity: str | float) -> str:
    """Go writes a float with an exponent only outside this range."""
    if isinstance(quantity, str):
        return quantity.strip()
    if 1e-6 <= abs(quantity) < 1e21:
        return f"{Decimal(repr(quantity)).normalize():f}"
    return repr(quantity).replace("e-0", "e-")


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
        if item or name in shape.always or (value[name] is not None and type_name[0] == "*"):
            result[name] = item
    return result


@cache
def _shape(name: str) -> _Shape:
    types, always = {}, set[str]()
    for word in _DECLARED[name].split():
        field, _, type_name = word.partition(":")
        types[field.rstrip("!")] = type_name or "str"
        if field.endswith("!"):
            always.add(field.rstrip("!"))
    return _Shape(types, frozenset(always))
