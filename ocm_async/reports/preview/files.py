"""Read the objects in files, folders and standard input, as kubectl reads them."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import yaml

from ocm_async.kube.errors import ConfigError
from ocm_async.kube.resource import Json

MOST_BYTES = 32 * 1024 * 1024  # of one file
_MOST_NODES = 2_000_000  # of one file, with its aliases written out
_DEEPEST = 100
_SUFFIXES = (".yaml", ".yml", ".json")
_TAG = "tag:yaml.org,2002:"


class Document(NamedTuple):
    where: str  # its file and first line
    body: Json

    @property
    def title(self) -> str:
        metadata = self.body["metadata"]
        ref = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
        return f"{self.body['kind']} {ref}"


class _Loader(yaml.CSafeLoader):
    """Where PyYAML and Kubernetes read a plain value differently, Kubernetes is followed."""

    bool_values = yaml.CSafeLoader.bool_values | {"y": True, "n": False}

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.removeprefix(_TAG)
        if kind in ("timestamp", "value") or (kind in ("int", "float") and ":" in node.value):
            return node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # such as `!!bool x`
            raise _fault("the value does not fit its tag", node.start_mark) from None


for _kind, _pattern, _first in (
    ("bool", "[yYnN]", "yYnN"),
    ("int", "0o[0-7]+", "0"),
    ("float", r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+", "-+0123456789"),
):
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"{_pattern}$"), list(_first))


def read_documents(paths: Sequence[str]) -> tuple[list[Document], list[str]]:
    """Also returns the subfolders, which are left out as `kubectl apply -f` leaves them."""
    documents, subfolders = list[Document](), list[str]()
    for given in dict.fromkeys(paths):
        try:
            if given == "-":
                documents += parse("standard input", sys.stdin.buffer.read(MOST_BYTES + 1))
                continue
            files = [Path(given)]
            if given and files[0].is_dir():
                inside = sorted(files[0].iterdir())
                subfolders += [str(it) for it in inside if it.is_dir() and it.name[0] != "."]
                files = [it for it in inside if it.suffix in _SUFFIXES and not it.is_dir()]
            for file in files:
                with file.open("rb") as stream:
                    documents += parse(str(file), stream.read(MOST_BYTES + 1))
        except OSError as error:
            raise ConfigError(f"{error.filename or given}: {error.strerror}") from None
    if not documents:
        raise ConfigError(f"there is no object in {', '.join(paths)}")
    return documents, subfolders


def parse(name: str, content: bytes) -> Iterator[Document]:
    """No error quotes the file, which may hold secrets."""
    if len(content) > MOST_BYTES:
        raise ConfigError(f"{name} is larger than {MOST_BYTES >> 20} MiB")
    loader = _Loader(content)
    try:
        _check_size(content)
        while loader.check_node():
            node: Any = loader.get_node()
            where = f"{name}:{node.start_mark.line + 1}"
            yield from _objects(where, _as_json(where, loader.construct_document(node)))
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{name}:{line}: it is not YAML text in UTF-8 or UTF-16") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = error.context_mark.line + 1 if error.context_mark else line
        context = f", {error.context} from line {begun}" if begun != line else ""
        raise ConfigError(f"{name}:{line}: {error.problem}{context}") from None


def _check_size(content: bytes) -> None:
    """Refuse what would take long to build, or never end, before building it."""
    nodes, sizes, unclosed = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                raise _fault("an alias refers to the value that holds it", event.start_mark)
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
        if len(unclosed) > _DEEPEST:
            raise _fault(f"it nests deeper than {_DEEPEST} levels", event.start_mark)
        if nodes > _MOST_NODES:
            raise _fault(f"it has more than {_MOST_NODES:,} values", event.start_mark)


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
            if key.value in seen:
                raise _fault(f"the key {key.value[:60]!r} is repeated", key.start_mark)
            seen.add(key.value)


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _as_json(where: str, value: object) -> Any:
    try:
        return orjson.loads(orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS))
    except orjson.JSONEncodeError as error:
        raise ConfigError(f"{where}: it cannot be written as JSON: {error}") from None


def _objects(where: str, value: Any) -> Iterator[Document]:
    match value:
        case None:
            pass
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            for number, item in enumerate(items, 1):
                yield from _objects(f"{where}, item {number}", item)
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str(name)} as metadata} if (
            name and isinstance(metadata.get("namespace") or "", str)
        ):
            yield Document(where, value)
        case _:
            raise ConfigError(
                f"{where}: it is no Kubernetes object with apiVersion, kind and metadata.name"
            )
