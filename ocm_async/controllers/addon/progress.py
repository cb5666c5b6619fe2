"""What the installer remembers of one add-on between passes. All of it is timing."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Set
from typing import Any

from ocm_async.kube.errors import Conflict
from ocm_async.runtime.backoff import next_delay
from ocm_async.runtime.intents import Action, Outcome, Result
from ocm_async.runtime.queue import LONGEST_BACKOFF


class Progress:
    def __init__(
        self, delay: float, window: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.announced = ""  # the approval that the log last asked for
        self._delay = delay
        self._window = window
        self._clock = clock
        self._began = clock()
        self._ripe_at: dict[str, float] = {}
        self._removed_at: deque[float] = deque()
        # One key stands for thousands of clusters, so the queue's backoff cannot keep a failing
        # cluster from being tried again on every change to any other.
        self._retry_at: dict[str, float] = {}
        self._backoff: dict[str, float] = {}

    def begin_pass(self, missing: Set[str], unwanted: Set[str]) -> None:
        """Take in the clusters that are out of step, and forget all others."""
        now = self._began = self._clock()
        self._ripe_at = {name: self._ripe_at.get(name, now + self._delay) for name in unwanted}
        for name in self._backoff.keys() - missing - unwanted:
            del self._backoff[name], self._retry_at[name]
        while self._removed_at and self._removed_at[0] < now - self._window:
            self._removed_at.popleft()

    def interrupt(self) -> None:
        """Passes have stopped, and a cluster may be wanted again without our seeing it."""
        self._ripe_at.clear()
        self.announced = ""

    @property
    def recent_removals(self) -> int:
        return len(self._removed_at)

    def is_ripe(self, cluster: str) -> bool:
        """Whether it has been unwanted for longer than a move between two decisions takes."""
        return cluster in self._ripe_at and self._ripe_at[cluster] <= self._began

    def may_try(self, cluster: str) -> bool:
        return self._retry_at.get(cluster, self._began) <= self._began

    def learn(self, cluster: str, outcome: Outcome[Any]) -> None:
        error = outcome.error
        if outcome.result is Result.FAILED and error and not isinstance(error, Conflict):
            self._backoff[cluster] = delay = next_delay(
                self._backoff.get(cluster, 0.0), at_least=error.retry_after, cap=LONGEST_BACKOFF
            )
            self._retry_at[cluster] = self._clock() + delay
        elif outcome.result is Result.APPLIED and outcome.action is Action.DELETE:
            self._removed_at.append(self._clock())

    def next_pass(self) -> float | None:
        """Seconds until something that this pass had to leave is due."""
        times: Iterable[float] = (*self._ripe_at.values(), *self._retry_at.values())
        soonest = min((each for each in times if each > self._began), default=None)
        return None if soonest is None else max(0.0, soonest - self._clock())
