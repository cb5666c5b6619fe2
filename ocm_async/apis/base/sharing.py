"""Validate and store a value once, however many objects repeat it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import orjson
from pydantic import GetCoreSchemaHandler, ValidatorFunctionWrapHandler, WrapValidator

T = TypeVar("T")

# A pool outlives the objects, so it is bounded. Many values differ only by cluster, and fit.
_POOL_SIZE = 16384
_LARGEST = 2048  # characters of JSON

_pool: dict[tuple[object, str], Any] = {}


@lru_cache(maxsize=_POOL_SIZE)
def share_text(text: str) -> str:
    return text


def sharing(size: int) -> Callable[[T], T]:
    """A pool of its own, for hashable values that are too large for `SHARED`."""
    return lru_cache(maxsize=size)(lambda value: value)


class _Shared:
    """Marks a field whose validated values are immutable."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        field = object()  # the same JSON means something else in another field

        def reuse(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
            try:
                text = orjson.dumps(value).decode()
            except orjson.JSONEncodeError:  # nested too deeply
                return validate(value)
            if len(text) > _LARGEST:
                return validate(value)
            if (found := _pool.get((field, text))) is None:
                if len(_pool) >= _POOL_SIZE:
                    _pool.clear()
                found = _pool[field, text] = validate(value)
            return found

        return WrapValidator(reuse).__get_pydantic_core_schema__(source, handler)


SHARED = _Shared()
