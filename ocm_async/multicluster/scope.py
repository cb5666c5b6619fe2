"""Which namespaces a managed cluster takes from the admin cluster."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ocm_async.apis.base.record import EMPTY
from ocm_async.apis.core import Namespace
from ocm_async.multicluster.marks import MANAGED_LABEL, OFF_LIMITS
from ocm_async.runtime import Source

NAMESPACES = Source(Namespace)
DEFAULT_SELECTOR = f"{MANAGED_LABEL}=true"

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_TERM = re.compile(r"(?P<key>([a-z0-9][-.a-z0-9]*/)?\w[-.\w]*)(==?(?P<value>[-.\w]*))?", re.ASCII)


@dataclass(frozen=True)
class Scope:
    """With neither names nor labels, it is every namespace."""

    names: frozenset[str] = frozenset()
    labels: Mapping[str, str | None] = EMPTY  # None matches any value

    def allows(self, name: str) -> bool:
        """Whether a namespace of this name would be taken, given the right labels."""
        return name != OFF_LIMITS and (not self.names or name in self.names)

    def selects(self, namespace: Namespace) -> bool:
        return self.allows(namespace.name) and self._labelled.matches(namespace)

    def new_namespace(self, name: str) -> Namespace:
        return Namespace(name=name, labels={key: it or "" for key, it in self.labels.items()})

    @cached_property
    def _labelled(self) -> Source[Namespace]:
        return Source(Namespace, labels=self.labels)

    @property
    def selector(self) -> str:
        return ",".join(key if it is None else f"{key}={it}" for key, it in self.labels.items())


def parse_names(text: str) -> frozenset[str]:
    if text.strip() == "*":
        return frozenset()
    names = [name.strip() for name in text.strip().removesuffix(",").split(",")]
    for name in names:
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a namespace; expected names with commas, or *")
        if name == OFF_LIMITS:
            raise ValueError(f"{OFF_LIMITS} is never synced")
    return frozenset(names)


def parse_selector(text: str) -> dict[str, str | None]:
    labels = {}
    for term in map(str.strip, text.split(",")):
        if not (match := _TERM.fullmatch(term)):
            raise ValueError(f"{term!r} is neither KEY=VALUE nor KEY")
        if match["key"] in labels:
            raise ValueError(f"{match['key']} is given twice, but all terms must hold at once")
        labels[match["key"]] = match["value"]
    return labels
