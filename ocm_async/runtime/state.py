"""What a controller remembers of a key between two reconciles."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ocm_async.apis.base.record import Key

S = TypeVar("S")


class States:
    """One controller's in-memory state while we lead: for each key, one instance of each class.

    A key's state is tied to the UID of its primary object, so a new object of that name has none.
    """

    def __init__(self, primary_uid: Callable[[Key], str | None]) -> None:
        self._primary_uid = primary_uid
        self._uids: dict[Key, str | None] = {}  # of each key that has state
        # By class first, since a dict for each key would cost more than the state in it.
        self._by_kind: defaultdict[type, dict[Key, Any]] = defaultdict(dict)

    def find(self, key: Key, kind: type[S]) -> S | None:
        if key in self._uids:
            self._follow_uid(key)
        return self._by_kind[kind].get(key)

    def get(self, key: Key, kind: type[S]) -> S:
        self._follow_uid(key)
        states: dict[Key, S] = self._by_kind[kind]
        if key not in states:
            states[key] = kind()
        return states[key]

    def forget(self, key: Key, kind: type) -> None:
        self._by_kind[kind].pop(key, None)
        if key in self._uids and not any(key in it for it in self._by_kind.values()):
            del self._uids[key]

    def drop_if_gone(self, key: Key) -> None:
        if key in self._uids and self._primary_uid(key) is None:
            self._drop(key)

    def all(self, kind: type[S]) -> list[tuple[Key, S]]:
        return list(self._by_kind[kind].items())

    def _follow_uid(self, key: Key) -> None:
        known = self._uids.get(key)
        uid = self._primary_uid(key) or known
        if known not in (None, uid):
            self._drop(key)
        self._uids[key] = uid

    def _drop(self, key: Key) -> None:
        del self._uids[key]
        for states in self._by_kind.values():
            states.pop(key, None)


@dataclass
class Freshness:
    """A key's state: until that monotonic time, the Lease tells that `name` is kept up to date."""

    name: str = ""
    until: float = -math.inf


@dataclass(frozen=True)
class StateGauge(Generic[S]):
    """A gauge that is read from the keys' state when scraped, so its series end with that state."""

    name: str
    text: str
    labels: Sequence[str]
    kind: type[S]
    samples: Callable[[Key, S], Iterable[tuple[Sequence[str], float]]]  # label values, and a value


class StateCollector(Collector):
    """Serves one gauge, which several controllers may share. Equal series are added up."""

    def __init__(self, gauge: StateGauge[Any], states: Callable[[], Iterable[States]]) -> None:
        self._gauge = gauge
        self._states = states

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = self._gauge
        totals: dict[tuple[str, ...], float] = defaultdict(float)
        for states in self._states():
            for key, state in states.all(gauge.kind):
                for labels, value in gauge.samples(key, state):
                    totals[tuple(labels)] += value
        family = GaugeMetricFamily(gauge.name, gauge.text, labels=gauge.labels)
        for labels, value in totals.items():
            family.add_metric(labels, value)
        yield family
