"""Read a kubeconfig's YAML, and bound any YAML. No error quotes a value, which may be a secret."""

import re
from typing import Any

import yaml

TAG = "tag:yaml.org,2002:"


class TooComplex(yaml.MarkedYAMLError):
    """A document is nested too deeply or has too many nodes. `problem` names the limit."""


class Loader(yaml.CSafeLoader):
    """A safe YAML loader that follows Kubernetes where PyYAML reads a plain value differently."""

    bool_values = yaml.CSafeLoader.bool_values | {"y": True, "n": False}

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.removeprefix(TAG)
        if kind in ("timestamp", "value") or (kind in ("int", "float") and ":" in node.value):
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # such as `!!bool x`
            problem = "the value does not fit its tag"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


for _kind, _pattern, _first in (
    ("bool", "[yYnN]", "yYnN"),
    ("int", "0o[0-7]+", "0"),
    ("float", r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+", "-+0123456789"),
):
    Loader.add_implicit_resolver(TAG + _kind, re.compile(f"{_pattern}$"), list(_first))


def check_size(content: bytes, deepest: int, most_nodes: int, nodes: int = 0) -> int:
    """Refuse what would take long to build, or never end. An alias counts as what it repeats.

    Returns the count of nodes, which begins at `nodes`.
    """
    sizes, unclosed = dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                raise _too_complex("an alias refers to the value that holds it", event)
            nodes += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 64
            nodes += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, nodes))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = nodes - before
        if len(unclosed) > deepest:
            raise _too_complex(f"it nests deeper than {deepest} levels", event)
        if nodes > most_nodes:
            raise _too_complex(f"it has more than {most_nodes} YAML nodes", event)
    return nodes


def _too_complex(problem: str, event: Any) -> TooComplex:
    return TooComplex(problem=problem, problem_mark=event.start_mark)
