"""Notice when another writer keeps undoing the same change, and stop playing along."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ocm_async.apis.base import codec
from ocm_async.kube.errors import Failure
from ocm_async.kube.resource import Json
from ocm_async.kube.transport import FIELD_MANAGER
from ocm_async.runtime.intents import Action, Change

WINDOW = 30.0  # seconds; repeats that are further apart than this are not a fight
LONGEST_HOLD = 300.0


class WriteFight(Failure):
    pass


@dataclass
class _Hold:
    signature: int
    seconds: float
    until: float


class Fights:
    """Works on hashes, since it remembers every write of the last minute."""

    def __init__(self, threshold: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._threshold = threshold
        self._clock = clock
        # Each target's last change. Dropping the older table forgets without a sweep.
        self._recent: dict[int, int] = {}
        self._older: dict[int, int] = {}
        self._repeats: dict[int, int] = {}
        self._holds: dict[int, _Hold] = {}
        self._rotated_at = clock()

    def wait_for(self, target: int, signature: int) -> float:
        """Seconds until this change may be sent."""
        hold = self._holds.get(target)
        return max(0.0, hold.until - self._clock()) if hold and hold.signature == signature else 0.0

    def applied(self, target: int, signature: int) -> None:
        now = self._clock()
        self._forget(now)
        hold = self._holds.pop(target, None)
        repeated = self._recent.get(target, self._older.get(target)) == signature
        self._recent[target] = signature
        count = self._repeats.pop(target, 1) + 1
        if hold and hold.signature == signature and now < hold.until + WINDOW:
            seconds = min(hold.seconds * 2, LONGEST_HOLD)
            self._holds[target] = _Hold(signature, seconds, now + seconds)
        elif repeated and self._threshold and count >= self._threshold:
            self._holds[target] = _Hold(signature, WINDOW, now + WINDOW)
        elif repeated:
            self._repeats[target] = count

    def _forget(self, now: float) -> None:
        if (age := now - self._rotated_at) > WINDOW:
            self._older, self._recent = self._recent if age < 2 * WINDOW else {}, {}
            self._rotated_at = now
            self._repeats = {key: n for key, n in self._repeats.items() if key in self._older}
            self._holds = {
                key: each for key, each in self._holds.items() if now < each.until + WINDOW
            }


def signature(change: Change[Any]) -> int:
    """Equal for two changes that lead to the same state, apart from timestamps."""
    if change.action is Action.CREATE or change.action is Action.DELETE:
        return hash(change.action)
    return hash(repr(_timeless(codec.merge_patch(change.before or change.target, change.target))))


def other_manager(body: Json) -> str | None:
    """The field manager, other than us, that wrote to this object last."""
    entries = body["metadata"].get("managedFields") or ()
    others = [entry for entry in entries if entry.get("manager") != FIELD_MANAGER]
    latest = max(reversed(others), key=lambda entry: entry.get("time", ""), default=None)
    return latest.get("manager") if latest else None


def _timeless(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _timeless(item) for key, item in value.items() if not key.endswith("Time")}
    return [_timeless(item) for item in value] if isinstance(value, list) else value
