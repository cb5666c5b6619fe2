"""A placement's rollout strategy, checked and in plain numbers."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import durationpy

from ocm_async.apis.addon_configs import MandatoryGroup, RolloutOptions, RolloutStrategy

GATED_DEADLINE = 600.0  # seconds, where a gate has none: it would otherwise never give a verdict

_PERCENTAGE = re.compile(r"([0-9]{1,3})%")
_LONGEST_SHOWN = 40


class BadOption(ValueError):
    """Its text names the field."""


class Type(StrEnum):
    ALL = "All"
    PROGRESSIVE = "Progressive"
    PER_GROUP = "ProgressivePerGroup"


class Size(NamedTuple):
    amount: int = 0
    percent: bool = False

    def of(self, total: int) -> int:
        """Rounded up, and at most the total."""
        return min(total, -(-self.amount * total // 100) if self.percent else self.amount)


@dataclass(frozen=True, kw_only=True)
class Strategy:
    type: Type = Type.ALL
    deadline: float = math.inf  # seconds
    soak: float = 0.0  # seconds
    max_failures: Size = Size()
    max_concurrency: Size = Size()  # 0 is no limit
    mandatory: tuple[MandatoryGroup, ...] = ()


def parse(
    given: RolloutStrategy | None,
    clusters_per_group: int | str = 0,
    *,
    gated: bool = False,
    rolls_back: bool = False,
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
    deadline = GATED_DEADLINE if gated else math.inf
    if options.progress_deadline not in ("None", ""):
        deadline = _seconds(options.progress_deadline, f"{path}.progressDeadline")
    soak = _seconds(options.min_success_time or "0", f"{path}.minSuccessTime")
    # `All` has nobody left to hold back, so failures matter to it only for a rollback.
    counts_failures = kind is not Type.ALL or rolls_back
    failures = _size(options.max_failures, f"{path}.maxFailures") if counts_failures else Size()
    if kind is Type.ALL:
        return Strategy(deadline=deadline, max_failures=failures)
    window = Size()
    if kind is Type.PROGRESSIVE and options.max_concurrency:
        window = _size(options.max_concurrency, f"{path}.maxConcurrency")
    elif kind is Type.PROGRESSIVE:
        window = _size(clusters_per_group, "the Placement's clustersPerDecisionGroup")
    return Strategy(
        type=kind,
        deadline=deadline,
        soak=soak,
        max_failures=failures,
        max_concurrency=window,
        mandatory=options.mandatory_decision_groups,
    )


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


def _size(value: int | str, field: str) -> Size:
    if isinstance(value, int):
        return Size(max(0, value))
    if percentage := _PERCENTAGE.fullmatch(value):
        return Size(int(percentage[1]), percent=True)
    raise _bad(field, value, 'a number without quotes, or a percentage such as "25%"')


def _bad(field: str, value: int | str, expected: str) -> BadOption:
    return BadOption(f"{field} is {str(value)[:_LONGEST_SHOWN]!r}, but must be {expected}")
