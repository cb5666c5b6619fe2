"""The gate `maintenance-window`: the times at which a cluster may begin an upgrade.

A window opens at each time that its cron expression names, on the clocks of its zone. It stays open
for its duration in real time, whatever those clocks do. An opening that summer time skips comes
right after the change, and one that the clocks pass twice comes only the first time.
"""

import difflib
import math
import re
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib import resources
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ocm_async.addons.model.strategy import duration
from ocm_async.apis.addon import MAINTENANCE_WINDOW
from ocm_async.memo import MIB, memoized

_EXAMPLE = "0 2 * * SAT 3h Europe/Lisbon"
_CRON_FIELDS = 5
_SHORTEST, _LONGEST = 60.0, 366 * 24 * 3600.0  # seconds
_MOST_WINDOWS, _LONGEST_VALUE, _LONGEST_SHOWN = 20, 1000, 80
_ANY_DAY = datetime(2024, 1, 1, tzinfo=UTC)


class Opening(NamedTuple):
    opens: float
    closes: float


class Window(NamedTuple):
    cron: str
    seconds: float
    zone: ZoneInfo

    def opening(self, now: float) -> Opening:
        starts = CronSim(self.cron, datetime.fromtimestamp(now - self.seconds, self.zone))
        for opens in map(datetime.timestamp, starts):
            if opens + self.seconds > now:
                return Opening(opens, opens + self.seconds)
        return Opening(math.inf, math.inf)


_opening = lru_cache(maxsize=256)(Window.opening)  # a whole fleet may share one window


class Schedule(NamedTuple):
    """A cluster's windows. With a `problem` it has none, and never opens."""

    windows: tuple[Window, ...] = ()
    problem: str = ""

    def opening(self, now: float) -> Opening:
        """Return one that is open now, or else the next."""
        return min((_opening(it, now) for it in self.windows), default=Opening(math.inf, math.inf))


@memoized(4 * MIB, lambda annotation: 500 + 10 * len(annotation))
def schedule_of(annotation: str) -> Schedule | None:
    """Return None if it names no window, so that the cluster may be upgraded at any time."""
    texts = [text for it in re.split(r"[;\n]", annotation) if (text := it.strip(", \t\r"))]
    start = f"the annotation {MAINTENANCE_WINDOW} has"
    if len(texts) > _MOST_WINDOWS or len(annotation) > _LONGEST_VALUE:
        return Schedule(
            problem=f"{start} over {_MOST_WINDOWS} windows or {_LONGEST_VALUE} characters"
        )
    windows = []
    for text in texts:
        try:
            windows.append(_window(text))
        except ValueError as error:
            return Schedule(problem=f"{start} {text[:_LONGEST_SHOWN]!r}, but {error}")
    return Schedule(tuple(windows)) if windows else None


def _window(text: str) -> Window:
    words = re.sub(r"\s*([,-])\s*", r"\1", text).split()
    fields, rest = words[:_CRON_FIELDS], words[_CRON_FIELDS:]
    zone = rest.pop() if len(rest) > 1 and rest[-1][0].isalpha() else "UTC"
    lengths = [None if it.isdigit() else duration(it.lower()) for it in rest]
    if not lengths or None in lengths:
        raise ValueError(
            "a window is five cron fields, a duration such as 90m, and a time zone unless that is "
            f"UTC, as in {_EXAMPLE!r}"
        )
    if not _SHORTEST <= (seconds := sum(filter(None, lengths))) <= _LONGEST:
        raise ValueError("its duration must be at least a minute, and at most a year")
    return Window(_cron(fields), seconds, _zone(zone))


def _cron(fields: list[str]) -> str:
    *others, weekdays = (field.upper() for field in fields)
    cron = " ".join([*others, re.sub(r"(?<!SUN)(?<!0)-(SUN|0)\b", "-7", weekdays)])  # as in SAT-SUN
    try:
        next(CronSim(cron, _ANY_DAY))
    except CronSimError as error:
        raise ValueError(
            f"its cron expression has a {str(error).lower()}. The fields are minute, hour, "
            "day-of-month, month and day-of-week, and a name has three letters"
        ) from None
    except StopIteration:
        raise ValueError("its cron expression names no day that exists") from None
    return cron


def _zone(name: str) -> ZoneInfo:
    known = _zone_names()
    if name.lower() not in known:
        cities = {key.rpartition("/")[2]: it for key, it in known.items()}
        nearest = difflib.get_close_matches(name.lower().rpartition("/")[2], cities, 1, 0.8)
        example = cities[nearest[0]] if nearest else "Europe/Lisbon"
        raise ValueError(f"its time zone must be one of the IANA database, such as {example}")
    return _load_zone(known[name.lower()])


# Zones come from the package tzdata alone. Each machine's own can differ, and has a `localtime`.
@cache
def _zone_names() -> dict[str, str]:
    names = resources.files("tzdata").joinpath("zones").read_text().split()
    return {name.lower(): name for name in names}


@cache
def _load_zone(name: str) -> ZoneInfo:
    with resources.files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, key=name)
