"""Validate and store a value once, however many objects repeat it."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import orjson
from pydantic import GetCoreSchemaHandler, ValidatorFunctionWrapHandler, WrapValidator

from ocm_async.memo import MIB, Pool, memoized

T = TypeVar("T")

_LARGEST = 2048  # characters of JSON
_fields = itertools.count()


def sharing(budget: int) -> Callable[[T], T]:
    """Make a pool of that many bytes, which gives one instance for equal values."""
    return memoized(budget)(lambda value: value)


share_text: Callable[[str], str] = sharing(4 * MIB)
# By field and JSON. Many values differ only by cluster, and fit.
_validated = Pool[tuple[int, str], Any](8 * MIB)


class _Shared:
    """Marks a field whose validated values are immutable."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        field = next(_fields)  # the same JSON means something else in another field

        def reuse(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
            try:
                text = orjson.dumps(value).decode()  # its bytes hold a buffer of a kilobyte or more
            except orjson.JSONEncodeError:  # nested too deeply
                return validate(value)
            if len(text) > _LARGEST:
                return validate(value)
            known = _validated.get((field, text))
            return _validated.keep((field, text), validate(value)) if known is None else known

        return WrapValidator(reuse).__get_pydantic_core_schema__(source, handler)


SHARED = _Shared()
