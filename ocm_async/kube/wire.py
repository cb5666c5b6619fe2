"""JSON as API servers send it. They accept deeper nesting than orjson does."""

import re
from typing import Any

import orjson

from ocm_async.kube.errors import Invalid
from ocm_async.kube.resource import Json

# No field that we read lies this deep.
_KEPT_DEPTH = 200
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def load(content: bytes) -> Any:
    """Return None for what is not JSON. One deep object must not spoil the list that holds it."""
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        too_deep = "depth" in error.msg or "recursion" in error.msg
    pruned = _prune(content) if too_deep else content
    return None if pruned == content else load(pruned)


def dump(body: Json) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError as error:
        raise Invalid(400, f"the object cannot be sent as JSON: {error}") from None


def is_object(body: Any) -> bool:
    """Whether it has the name and version without which it cannot be cached."""
    try:
        metadata = body["metadata"]
        name, version = metadata["name"], metadata["resourceVersion"]
        return type(name) is type(version) is type(metadata.get("namespace", "")) is str
    except (KeyError, TypeError):
        return False


def _prune(content: bytes) -> bytes:
    """Put null in place of every value that nests deeper than we keep."""
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(content):
        if token[1] and (depth := depth + 1) == _KEPT_DEPTH + 1:
            kept += [content[start : token.start()], b"null"]
            start = len(content)  # until the value ends
        elif token[2] and (depth := depth - 1) == _KEPT_DEPTH:
            start = token.end()
    return b"".join([*kept, content[start:]])
