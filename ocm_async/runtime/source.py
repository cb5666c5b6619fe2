"""What a controller reads: a kind, narrowed on the server."""

from collections.abc import Mapping
from typing import Generic

from ocm_async.apis.base.record import EMPTY, Object, R
from ocm_async.kube.resource import Selection


class Source(Generic[R]):
    """Equal sources share one watch and one cache. A label value of None matches any value."""

    def __init__(
        self,
        kind: type[R],
        *,
        labels: Mapping[str, str | None] = EMPTY,
        name: str = "",
        namespace: str = "",
    ) -> None:
        self.kind = kind
        self.selection = Selection(
            namespace, name, tuple(sorted(labels.items())), kind.metadata_only
        )
        self._hash = hash((kind, self.selection))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Source):
            return NotImplemented
        return self.kind is other.kind and self.selection == other.selection

    def __str__(self) -> str:
        terms = [*self.selection.parameters().values()]
        if self.selection.namespace:
            terms.append(f"in {self.selection.namespace}")
        return f"{self.kind.resource} ({', '.join(terms)})" if terms else str(self.kind.resource)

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
