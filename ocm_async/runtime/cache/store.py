"""The cache that controllers read."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic

from ocm_async.apis.base.record import Key, R, Unreadable, UnreadableError

# Gives the values under which an object is filed. Use a module-level function: it names the index.
Index = Callable[[R], Iterable[Hashable]]


@dataclass(frozen=True, slots=True)
class Listing(Generic[R]):
    """The result of a query: the objects, and those that failed validation and might match."""

    readable: list[R]
    unreadable: list[Unreadable]  # any of these might belong in the result

    def complete(self) -> list[R]:
        """Return the objects, or raise if any is unreadable, for a decision that needs them all."""
        if self.unreadable:
            raise UnreadableError(self.unreadable[0])
        return self.readable


class Store(Generic[R]):
    """The cached objects of one source. Each is present, absent or unreadable (it is invalid).

    An unreadable object never passes for an absent one: `get` raises, and a `Listing` names it.
    Records are frozen, so one may be kept. The store itself changes at any `await`.
    """

    def __init__(self) -> None:
        # Nested, since a key tuple for each object would cost a fifth of the cache's memory.
        self._namespaces: dict[str, dict[str, R]] = {}
        self._indexes: dict[Index[R], dict[Hashable, set[Key]]] = {}
        self._indexing: dict[Index[R], Iterator[None]] = {}
        self.unreadable: dict[Key, Unreadable] = {}
        self.paused: set[Key] = set()

    def __len__(self) -> int:
        return sum(map(len, self._namespaces.values())) + len(self.unreadable)

    def get(self, key: Key) -> R | None:
        """None means absent from this selection. An unreadable object raises."""
        found = self.entry(key)
        if isinstance(found, Unreadable):
            raise UnreadableError(found)
        return found

    def entry(self, key: Key) -> R | Unreadable | None:
        names = self._namespaces.get(key[0])
        return (names and names.get(key[1])) or self.unreadable.get(key)

    def entries(self) -> Iterator[R | Unreadable]:
        for names in self._namespaces.values():
            yield from names.values()
        yield from self.unreadable.values()

    def all(self) -> Listing[R]:
        readable = [each for names in self._namespaces.values() for each in names.values()]
        return Listing(readable, list(self.unreadable.values()))

    def in_namespace(self, namespace: str) -> Listing[R]:
        unreadable = [each for key, each in self.unreadable.items() if key.namespace == namespace]
        return Listing(list(self._namespaces.get(namespace, {}).values()), unreadable)

    def named(self, name: str) -> Listing[R]:
        """The objects of this name in all namespaces. Unlike an index, it costs no memory."""
        readable = [names[name] for names in self._namespaces.values() if name in names]
        return Listing(readable, [it for key, it in self.unreadable.items() if key.name == name])

    def lookup(self, index: Index[R], value: Hashable) -> Listing[R]:
        """The objects that `index` files under `value`. An index is built on first use."""
        for _ in self.indexing(index):
            pass
        keys = self._indexes[index].get(value, ())
        readable = [self._namespaces[namespace][name] for namespace, name in keys]
        return Listing(readable, list(self.unreadable.values()))

    def indexing(self, index: Index[R]) -> Iterator[None]:
        """The steps that are left to build an index. The store may change between them."""
        if index not in self._indexes:
            self._indexes[index] = {}
            self._indexing[index] = self._file_all(index, list(self._namespaces))
        return self._indexing[index]

    def put(self, key: Key, entry: R | Unreadable | None) -> None:
        """Set an entry, or remove it with None. Only the runtime calls this."""
        self._remove(key)
        if isinstance(entry, Unreadable):
            self.unreadable[key] = entry
        elif entry is not None:
            self._namespaces.setdefault(entry.namespace, {})[entry.name] = entry
            if entry.paused:
                self.paused.add(key)
            for index in self._indexes:
                self._file(index, entry)

    def _file_all(self, index: Index[R], namespaces: list[str]) -> Iterator[None]:
        for namespace in namespaces:
            for found in self._namespaces.get(namespace, {}).values():
                self._file(index, found)
            yield

    def _file(self, index: Index[R], found: R) -> None:
        for value in index(found):
            self._indexes[index].setdefault(value, set()).add(found.key)

    def _remove(self, key: Key) -> None:
        self.unreadable.pop(key, None)
        names = self._namespaces.get(key.namespace)
        if not names or (old := names.pop(key.name, None)) is None:
            return
        if not names:
            del self._namespaces[key.namespace]
        self.paused.discard(key)
        for index, filed in self._indexes.items():
            for value in filed.keys() & index(old):
                filed[value].discard(key)
                if not filed[value]:
                    del filed[value]
