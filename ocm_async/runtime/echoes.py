"""Keep a key's own writes from waking it again when their watch events arrive.

An event is an echo only if it holds the very version that the server gave in reply to that key's
write. It can come before or after the reply. Any other event wakes the key as usual.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ocm_async.apis.record import Key, Object
from ocm_async.runtime.intents import Outcome, Result

_State = tuple[str, str]  # an object's UID and version


class Echoes:
    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._wake = wake
        self._heard: dict[Key, set[_State]] = {}  # of running keys, whose replies may be to come
        self._expected: dict[Key, set[_State]] = {}  # until they arrive, or the key has run again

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

    def finished(self, key: Key, outcomes: Iterable[Outcome[Any]]) -> None:
        """The writes among `outcomes` will not wake the key."""
        written = {
            (it.object.uid, it.object.version)
            for it in outcomes
            if it.result is Result.APPLIED and it.object
        }
        heard = self._heard.pop(key)
        self._expected.pop(key, None)
        if expected := written - heard:
            self._expected[key] = expected
        if heard - written:
            self._wake(key)
