"""Keep a key's own writes from waking it again when their watch events arrive.

An event is a key's own only if it holds the very version that the server gave in reply to its
write. It can come before or after the reply. Any other event wakes the key as usual.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ocm_async.apis.base.record import Key, Object
from ocm_async.runtime.intents import Action, Outcome, Result, merged

_State = tuple[str, str]  # an object's UID and version


class OwnWrites:
    """Filters the watch events of one controller's keys, and calls `wake` for all but their own."""

    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._wake = wake
        self._heard: dict[Key, set[_State]] = {}  # of running keys, whose replies may be to come
        self._expected: dict[Key, set[_State]] = {}  # until they arrive, or the key runs again

    def changed(self, key: Key, new: object) -> None:
        if not isinstance(new, Object):
            self._wake(key)
        elif (state := (new.uid, new.version)) in (expected := self._expected.get(key, set())):
            expected.remove(state)
            if not expected:
                del self._expected[key]
        elif key in self._heard:
            self._heard[key].add(state)
        else:
            self._wake(key)

    def started(self, key: Key) -> None:
        self._heard[key] = set()
        # A relist can take a write out of the cache again, so this run may not see the last one's.
        self._expected.pop(key, None)

    def finished(self, key: Key, outcomes: Iterable[Outcome[Any]]) -> None:
        """The writes among `outcomes` will not wake the key."""
        written = {state for outcome in outcomes if (state := _written_as_asked(outcome))}
        heard = self._heard.pop(key)
        if expected := written - heard:
            self._expected[key] = expected
        if heard - written:
            self._wake(key)


def _written_as_asked(outcome: Outcome[Any]) -> _State | None:
    """Return what a write stored, unless a webhook altered it: then the key must run again."""
    stored, change = outcome.object, outcome.change
    if outcome.result is not Result.APPLIED or stored is None or change is None:
        return None
    created = change.action is Action.CREATE
    as_asked = merged(stored, change.target) is stored if created else stored == change.target
    return (stored.uid, stored.version) if as_asked else None
