"""Draw the token case."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.results import Result, shown

_BARS = ("CPU time, s", "Peak memory, MiB", "Restart to new add-on, s")
_COLOURS = ("#8c8c8c", "#0072b2", "#e69f00", "#d55e00", "#009e73")


def draw(results: Sequence[Result], file: Path) -> None:
    """The results of one size, each with a curve."""
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    axes = figure.subplot_mosaic([["curves", name] for name in _BARS], width_ratios=[3, 2])
    colours = {it.subject: _COLOURS[n % len(_COLOURS)] for n, it in enumerate(results)}
    for result in results:
        seconds, ready = zip(*result.curve, strict=True)
        label = f"{result.subject}: {seconds[-1]:.0f} s"
        axes["curves"].plot(seconds, ready, label=label, color=colours[result.subject], linewidth=2)
    axes["curves"].set(xlabel="Seconds from start", ylabel="Add-ons ready", xlim=0, ylim=0)
    axes["curves"].legend(frameon=False, loc="lower right")
    axes["curves"].spines[["top", "right"]].set_visible(False)
    for name in _BARS:
        found = {it.subject: it.figures[name] for it in results[::-1] if name in it.figures}
        bars = axes[name].barh(
            list(found), list(found.values()), color=[colours[subject] for subject in found]
        )
        axes[name].bar_label(bars, [shown(value) for value in found.values()], padding=3)
        axes[name].set_title(name, loc="left", fontsize=10)
        axes[name].set(xticks=[], frame_on=False, xmargin=0.15)
    figure.savefig(file, dpi=130)
