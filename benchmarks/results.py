"""What a run measured, and its table."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby


@dataclass
class Result:
    case: str
    clusters: int
    subject: str
    figures: dict[str, float] = field(default_factory=dict)


def median_of(rounds: Sequence[Result]) -> Result:
    """What a round did not reach is left out, since the others alone would flatter the subject."""
    figures = {
        name: statistics.median_high(it.figures[name] for it in rounds)
        for name in rounds[0].figures
        if all(name in it.figures for it in rounds)
    }
    return replace(rounds[0], figures=figures)


def as_markdown(results: Sequence[Result]) -> str:
    lines = []
    for (case, clusters), group in groupby(results, lambda it: (it.case, it.clusters)):
        columns = list(group)
        lines.append(_row(f"{case}, {clusters:,} clusters", *(it.subject for it in columns)))
        lines.append(_row("---", *["---:"] * len(columns)))
        for name in dict.fromkeys(name for it in columns for name in it.figures):
            lines.append(_row(name, *(shown(it.figures.get(name)) for it in columns)))
        lines.append("")
    return "\n".join(lines)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def shown(value: float | None) -> str:
    if value is None:
        return ""
    if math.isinf(value):
        return "gave up"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"
