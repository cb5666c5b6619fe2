"""The hash by which OCM tells one version of a config object from another."""

import hashlib
from decimal import Decimal
from typing import Any

import orjson

from ocm_async.kube.resource import Json

_NOT_HASHED = ("apiVersion", "kind", "metadata", "status")
_ESCAPED = {letter.encode(): b"\\u%04x" % ord(letter) for letter in "<>&\u2028\u2029"}


def spec_hash(body: Json) -> str:
    """Of an object as the server returns it. A typed copy would add or drop empty fields."""
    content = {key: value for key, value in body.items() if key not in _NOT_HASHED}
    return hashlib.sha256(go_json(content)).hexdigest()


def go_json(value: Any) -> bytes:
    """The very bytes of Go's `json.Marshal`. Raises `TypeError` past 255 levels of nesting."""
    orjson.dumps(value)  # before our own walk meets such a depth
    text = orjson.dumps(_with_go_numbers(value), option=orjson.OPT_SORT_KEYS)
    for letter, escape in _ESCAPED.items():
        text = text.replace(letter, escape)
    return text


def _with_go_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_go_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_go_numbers(item) for item in value]
    if isinstance(value, float) or (isinstance(value, int) and value >= 1 << 63):
        return orjson.Fragment(_double(float(value)))
    return value


def _double(number: float) -> str:
    if number == 0 or 1e-6 <= abs(number) < 1e21:
        return format(Decimal(repr(number)), "f").removesuffix(".0")
    return repr(number).replace("e-0", "e-")
