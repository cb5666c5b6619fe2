"""A placement's rollout strategy, checked and in plain numbers."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import durationpy

from ocm_async.apis.addon import MAX_INCONCLUSIVE
from ocm_async.apis.addon_configs import MandatoryGroup, RolloutOptions, RolloutStrategy

DEFAULT_DEADLINE = 600.0  # seconds; without any, the gate would never find a failure

_PERCENTAGE = re.compile(r"([0-9]{1,3})%")
_NUMBER_OR_PERCENTAGE = 'a number without quotes, or a percentage such as "25%"'
_LONGEST_SHOWN = 40


class BadOption(ValueError):
    """An option that cannot be used. The message names its field."""


class Type(StrEnum):
    ALL = "All"
    PROGRESSIVE = "Progressive"
    PER_GROUP = "ProgressivePerGroup"


class Size(NamedTuple):
    amount: int = 0
    percent: bool = False

    def of(self, total: int) -> int:
        """Return the number, rounded up and at most the total."""
        return min(total, -(-self.amount * total // 100) if self.percent else self.amount)


@dataclass(frozen=True, kw_only=True)
class Strategy:
    type: Type = Type.ALL
    deadline: float = math.inf  # seconds
    soak: float = 0.0  # seconds
    max_failures: Size = Size()
    max_inconclusive: Size = Size()
    max_concurrency: Size = Size()  # 0 is no limit
    mandatory: tuple[MandatoryGroup, ...] = ()


def parse(
    given: RolloutStrategy | None,
    clusters_per_group: int | str = 0,
    *,
    gated: bool = True,
    max_inconclusive: str = "0",
) -> Strategy:
    given = given or RolloutStrategy()
    fields = {
        Type.ALL: ("all", given.all),
        Type.PROGRESSIVE: ("progressive", given.progressive),
        Type.PER_GROUP: ("progressivePerGroup", given.progressive_per_group),
    }
    if (name := given.type or Type.ALL) not in fields:
        raise _bad("rolloutStrategy.type", name, f"one of {', '.join(Type)}")
    kind = Type(name)
    path, options = f"rolloutStrategy.{fields[kind][0]}", fields[kind][1] or RolloutOptions()
    deadline = DEFAULT_DEADLINE if gated else math.inf
    if options.progress_deadline not in ("None", ""):
        deadline = _seconds(options.progress_deadline, f"{path}.progressDeadline")
    soak = _seconds(options.min_success_time or "0", f"{path}.minSuccessTime")
    tolerated = max_inconclusive.strip()
    common = Strategy(
        deadline=deadline,
        soak=soak if gated or kind is not Type.ALL else 0.0,  # OCM ignores it under All
        max_failures=_size(options.max_failures, f"{path}.maxFailures"),
        max_inconclusive=_size(
            int(tolerated) if re.fullmatch("[0-9]{1,9}", tolerated) else tolerated,
            f"the annotation {MAX_INCONCLUSIVE}",
            'a number, or a percentage such as "25%"',
        ),
    )
    if kind is Type.ALL:
        return common
    window = Size()
    if kind is Type.PROGRESSIVE and options.max_concurrency:
        window = _size(options.max_concurrency, f"{path}.maxConcurrency")
    elif kind is Type.PROGRESSIVE:
        window = _size(clusters_per_group, "the Placement's clustersPerDecisionGroup")
    mandatory = options.mandatory_decision_groups
    return replace(common, type=kind, max_concurrency=window, mandatory=mandatory)


def duration(text: str) -> float | None:
    """Return the seconds of a Go duration such as 1h30m, or None if it is not one.

    durationpy also knows days, weeks, months and years. With one of those, OCM's own controllers
    could no longer read the object.
    """
    with suppress(durationpy.DurationError):
        if len(text) <= _LONGEST_SHOWN and not re.search("[-dwy]|mm", text):
            return durationpy.from_str(text).total_seconds()
    return None


def _seconds(value: int | str, field: str) -> float:
    if (seconds := duration(str(value))) is None:
        raise _bad(field, value, "a duration in h, m and s, such as 90s or 1h30m")
    return seconds


def _size(value: int | str, field: str, expected: str = _NUMBER_OR_PERCENTAGE) -> Size:
    if isinstance(value, int):
        return Size(max(0, value))
    if percentage := _PERCENTAGE.fullmatch(value):
        return Size(int(percentage[1]), percent=True)
    raise _bad(field, value, expected)


def _bad(field: str, value: int | str, expected: str) -> BadOption:
    return BadOption(f"{field} is {str(value)[:_LONGEST_SHOWN]!r}, but must be {expected}")
