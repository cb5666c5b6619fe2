"""Share a condition with upstream, which words the same failure differently.

Each side would otherwise rewrite the other's message without end.
"""

from dataclasses import replace
from typing import Any

from ocm_async.apis.meta import Condition
from ocm_async.apis.record import Key
from ocm_async.runtime.intents import Outcome, Result


class Wording:
    """Remembers, for one condition type, the message of each key's latest failure.

    After a start there is nothing to compare with. By default the stored message then stands, so a
    restart rewords nothing. `reword_at_start` spends one write for each failing key instead, so
    that a cause that changed while we were down is told.
    """

    def __init__(self, *, reword_at_start: bool = False) -> None:
        self._reword_at_start = reword_at_start
        self._ours: dict[Key, str | None] = {}

    def stands(self, key: Key, stored: Condition | None, failure: Condition) -> bool:
        """Whether `stored` differs in wording at most, and our own result has not changed."""
        if stored is None or _gist(stored) != _gist(failure):
            return False
        if not self._reword_at_start:
            self._ours.setdefault(key, failure.message)
        return key in self._ours and self._ours[key] == failure.message

    def reported(self, key: Key, failure: Condition, outcome: Outcome[Any]) -> None:
        """A write that failed or was only planned leaves the change still to be told."""
        if outcome.result in (Result.APPLIED, Result.UNCHANGED):
            self._ours[key] = failure.message

    def forget(self, key: Key) -> None:
        """Call this when the failure ends or the key's object goes."""
        self._ours.pop(key, None)


def _gist(condition: Condition) -> Condition:
    return replace(condition, message=None, last_transition_time=None)
