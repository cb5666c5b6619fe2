"""What an informer lists and watches: a kind, with selectors that the server applies."""

from collections.abc import Callable, Mapping
from typing import Generic

from ocm_async.apis.base.record import EMPTY, Object, R
from ocm_async.kube.resource import Selection


class Source(Generic[R]):
    """A kind of object, selected by labels, name or namespace.

    Equal sources share one watch and one cache. A label value of None matches any value.

    `trim` is a cache transform: it removes what the cache need not hold. It must be pure, and the
    same function in sources that are to be equal. `Context.read_whole` brings back what it removed.
    """

    def __init__(
        self,
        kind: type[R],
        *,
        labels: Mapping[str, str | None] = EMPTY,
        name: str = "",
        namespace: str = "",
        trim: Callable[[R], R] | None = None,
    ) -> None:
        self.kind = kind
        self.trim = trim
        self.selection = Selection(
            namespace, name, tuple(sorted(labels.items())), kind.metadata_only
        )
        self._hash = hash((kind, self.selection))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Source):
            return NotImplemented
        return (self.kind, self.selection, self.trim) == (other.kind, other.selection, other.trim)

    def __str__(self) -> str:
        terms = [*self.selection.parameters().values()]
        if self.selection.namespace:
            terms.append(f"in {self.selection.namespace}")
        return f"{self.kind.resource} ({', '.join(terms)})" if terms else str(self.kind.resource)

    def as_cached(self, found: R) -> R:
        return self.trim(found) if self.trim else found

    def matches(self, found: Object) -> bool:
        selection = self.selection
        return (
            selection.name in ("", found.name)
            and selection.namespace in ("", found.namespace)
            and all(
                key in found.labels and value in (None, found.labels[key])
                for key, value in selection.labels
            )
        )
