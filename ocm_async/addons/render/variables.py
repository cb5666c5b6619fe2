"""Replace `{{NAME}}` in the keys and strings of a manifest.

Each string is handled by itself, after parsing. So a value can change the string that it lands in,
and nothing else.
"""

from collections.abc import Mapping
from typing import Any

import orjson

from ocm_async.addons.render.limits import LARGEST_WORK, RenderError, at_most


class Substitution:
    """For one manifest. `unknown` collects the tags that had no value, and so vanished."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.unknown: dict[str, None] = {}
        self._values = values
        self._inserted = 0

    def apply(self, value: Any) -> Any:
        """The argument is left as it is."""
        if isinstance(value, str):
            return self._text(value) if "{{" in value else value
        if isinstance(value, dict):
            return {self.apply(key): self.apply(item) for key, item in value.items()}
        return [self.apply(item) for item in value] if isinstance(value, list) else value

    def _text(self, text: str) -> str:
        parts, done = [], 0
        while (start := text.find("{{", done)) >= 0:
            if (end := text.find("}}", start + 2)) < 0:
                raise RenderError("a string has {{ with no }} after it")
            parts += [text[done:start], self._value(text[start + 2 : end])]
            done = end + 2
        return "".join([*parts, text[done:]])

    def _value(self, name: str) -> str:
        if name not in self._values:
            self.unknown[name] = None
            return ""
        try:
            # Existing configs escape their values, as for the inside of a JSON string.
            value: str = orjson.loads(f'"{self._values[name]}"')
        except orjson.JSONDecodeError:
            raise RenderError(
                f"the value of the variable {name} cannot stand in a JSON string; "
                r"write a quote as \", a backslash as \\ and a line break as \n"
            ) from None
        self._inserted += len(value)
        at_most(LARGEST_WORK, self._inserted, "its variables expand to {} bytes")
        return value
