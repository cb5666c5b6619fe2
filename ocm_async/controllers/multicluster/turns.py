"""When to write a status that many clusters share. Of two writes that overlap, one is refused."""

import math
import random
from dataclasses import replace

from ocm_async.apis.multicluster import Report, Wrapper

LARGE = 20  # placed clusters
# A turn leaves room for one read and one write, which grow with the wrapper. In seconds.
_TURN = 0.02
_TURN_PER_CLUSTER = 0.0003
_REWORDING_PER_CLUSTER = 0.01
_SPREAD = 5.0  # the most that retries are spread over, unless a turn for each rival takes longer


def is_large(wrapper: Wrapper) -> bool:
    return len(wrapper.placement) >= LARGE


def spacing(wrapper: Wrapper) -> float:
    return _TURN + _TURN_PER_CLUSTER * len(wrapper.placement)


def yet_to_report(wrapper: Wrapper, ours: Report) -> list[str]:
    """The clusters that are likely to have the same news, in the order of the placement."""

    def is_behind(entry: Report | None) -> bool:
        if entry is None:
            return True
        if ours.observed_generation is not None:
            return entry.observed_generation != ours.observed_generation
        return entry.state == ours.state and entry.message != ours.message

    entries = {each.name: each for each in wrapper.reports}
    names = dict.fromkeys(placed.name for placed in wrapper.placement)
    return [name for name in names if is_behind(entries.get(name))]


def _first(wrapper: Wrapper, report: Report, wall: float) -> float:
    queue, turn = yet_to_report(wrapper, report), spacing(wrapper)
    if report.name not in queue:
        return 0.0
    names = [placed.name for placed in wrapper.placement]
    if not is_large(wrapper) or 2 * len(queue) <= len(names):
        return queue.index(report.name) * turn
    # A crowd has its news at moments that are many turns apart, so its turns go round by the wall
    # clock. A clock that is wrong costs only conflicts.
    return (names.index(report.name) * turn - wall) % (len(names) * turn)


class Turn:
    """An agent's state for a key, from when it has news until the admin cluster has it."""

    def __init__(self) -> None:
        self._spec: tuple[str, int] | None = None
        self._due = 0.0
        self._conflicts = 0

    def wait(self, wrapper: Wrapper, report: Report, now: float, wall: float) -> float:
        """Seconds until the report may go. Only a new spec moves the time that was first given."""
        if self._spec != (spec := (wrapper.uid, wrapper.generation)):
            self._spec, self._due, self._conflicts = spec, now + _first(wrapper, report, wall), 0
        return max(0.0, self._due - now)

    def lost(self, wrapper: Wrapper, report: Report, now: float) -> None:
        """Go to the back. Each conflict spreads the retries wider."""
        self._conflicts = min(self._conflicts + 1, 10)
        queue, turn = yet_to_report(wrapper, report), spacing(wrapper)
        # The status does not show who else has news of our sort, such as a failure. All may.
        rivals = len(queue if report.name in queue else wrapper.placement)
        spread = min(turn * 4**self._conflicts, max(_SPREAD, turn * rivals))
        spread = max(spread, len(queue) * turn / 3)  # after a stall, many lose together
        self._due = now + max(1, len(queue)) * turn + random.uniform(0, spread)


class Rewording:
    """A reconciler's state for a key. "Waiting for a, b and 990 more" need not count each one."""

    def __init__(self) -> None:
        self.written_at = -math.inf

    def wait(self, before: Wrapper, after: Wrapper, now: float) -> float:
        """Seconds until the change may go. One to more than a condition's message never waits."""
        left = self.written_at + _REWORDING_PER_CLUSTER * len(before.placement) - now
        if left <= 0 or not is_large(before) or before.conditions == after.conditions:
            return 0.0
        return left if _wordless(before) == _wordless(after) else 0.0


def _wordless(wrapper: Wrapper) -> Wrapper:
    conditions = tuple(replace(each, message=None) for each in wrapper.conditions)
    return replace(wrapper, conditions=conditions)
