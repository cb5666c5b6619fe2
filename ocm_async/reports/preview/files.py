"""Read the objects in files, folders and standard input, as kubectl reads them."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import yaml

from ocm_async.kube.errors import ConfigError
from ocm_async.kube.resource import Json
from ocm_async.kube.yaml_loader import TAG, Loader, check_size

MOST_BYTES = 32 * 1024 * 1024  # of one file
_MOST_NODES = 2_000_000  # of one file, with its aliases written out
_DEEPEST = 100
_SUFFIXES = (".yaml", ".yml", ".json")


class Document(NamedTuple):
    where: str  # its file and first line
    body: Json
    file: str = ""
    node: Any = None  # as YAML

    def line_of(self, path: Sequence[str | int]) -> int:
        """Return the line of the value at this path, or of the nearest that holds it."""
        node, line = self.node, self.node.start_mark.line
        for step in path:
            if (child := _child(node, step)) is None:
                break
            line, node = child[0].start_mark.line, child[1]
        return int(line) + 1

    @property
    def title(self) -> str:
        metadata = self.body["metadata"]
        ref = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
        return f"{self.body['kind']} {ref}"


class _Strict(Loader):
    """`kubectl apply` refuses a repeated key."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
        return super().construct_object(node, deep)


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
    loader = _Strict(content)
    try:
        check_size(content, _DEEPEST, _MOST_NODES)
        while loader.check_node():
            node: Any = loader.get_node()
            where = f"{name}:{node.start_mark.line + 1}"
            yield from _objects(where, _as_json(where, loader.construct_document(node)), name, node)
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{name}:{line}: it is not YAML text in UTF-8 or UTF-16") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = error.context_mark.line + 1 if error.context_mark else line
        context = f", {error.context} from line {begun}" if begun != line else ""
        raise ConfigError(f"{name}:{line}: {error.problem}{context}") from None


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != f"{TAG}merge":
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


def _child(node: yaml.Node, step: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    """Return where an entry of a list or a map begins, and its value."""
    if isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
        return node.value[int(step)], node.value[int(step)]
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((it for it in reversed(pairs) if it[0].value == step), None)


def _objects(where: str, value: Any, file: str, node: Any) -> Iterator[Document]:
    match value:
        case None:
            pass
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            _, listed = _child(node, "items") or (None, node)
            for number, (item, own) in enumerate(zip(items, listed.value, strict=True), 1):
                yield from _objects(f"{where}, item {number}", item, file, own)
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str(name)} as metadata} if (
            name and isinstance(metadata.get("namespace") or "", str)
        ):
            yield Document(where, value, file, node)
        case _:
            raise ConfigError(
                f"{where}: it is no Kubernetes object with apiVersion, kind and metadata.name"
            )
