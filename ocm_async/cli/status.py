"""`ocm-async status`"""

import gc
import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Literal

import anyio
from cyclopts import Parameter
from rich.console import Console
from rich.live import Live
from rich.text import Text

from ocm_async.cli.loop import run_until_signal
from ocm_async.cli.options import flags
from ocm_async.cli.output import (
    INTERRUPTED,
    PROBLEMS,
    Line,
    printable,
    progress_line,
    show,
    show_json,
)
from ocm_async.cli.status_text import as_text
from ocm_async.controllers.addon.hub.rollout.strategy import duration
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.resource import Json
from ocm_async.reports.fleet_view import FleetView, following
from ocm_async.reports.snapshot import reach_hub
from ocm_async.reports.status import COUNTS, AddOnStatus, worst
from ocm_async.runtime.process.logs import LogSettings, configure_logging
from ocm_async.runtime.process.settings import ClusterSettings

_PERIOD = 0.5  # seconds between looks
# Seconds for which an outcome must last. The objects of one `kubectl apply` arrive one by one.
_SETTLE = 1.0

# Is also told why the status may be out of date, and returns whether anyone still reads.
Display = Callable[[list[AddOnStatus], str], bool]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    connection: Annotated[ClusterSettings, flags("Cluster")] = field(
        default_factory=ClusterSettings
    )
    output: Annotated[Literal["text", "json"], Parameter(alias="-o", group="Output")] = "text"
    """Format of the answer."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StatusOptions(ReportOptions):
    watch: Annotated[bool, Parameter(alias="-w", group="Status")] = False
    """Keep it up to date until Ctrl-C, with a progress bar for each rollout."""
    wait: Annotated[bool, Parameter(group="Status")] = False
    """Wait for the rollouts. Exit 0: complete; 1: stopped, held or out of time; 2: error."""
    timeout: Annotated[str | None, Parameter(group="Status")] = None
    """How long --wait waits, such as 90s or 1h30m. Default: no limit."""

    def seconds(self) -> float:
        if self.timeout is None:
            return math.inf
        if not self.wait:
            raise ConfigError("--timeout needs --wait")
        if (seconds := duration(self.timeout[:40])) is None:
            raise ConfigError(f"--timeout is {self.timeout[:40]!r}, but must be like 90s or 1h30m")
        return seconds


def status(addon: str | None = None, /, *, options: StatusOptions | None = None) -> int:
    """Show how each add-on stands across the fleet, and why clusters fail.

    Parameters
    ----------
    addon
        Show this add-on alone, by placement and group.
    """
    options = options or StatusOptions()
    configure_logging(LogSettings(log_level="error"))
    deadline = time.monotonic() + options.seconds()
    exit_status = run_until_signal(lambda: _run(addon, options, deadline))
    return INTERRUPTED if exit_status is None else exit_status


async def _run(addon: str | None, options: StatusOptions, deadline: float) -> int:
    async with (
        reach_hub(options.connection) as hub,
        following(hub, addon) as view,
    ):
        gc.disable()  # it would walk each large list again and again, and find no cycle
        with progress_line() as progress:
            await view.until_listed(progress)
        gc.freeze()
        gc.enable()
        with _display(options, detailed=addon is not None) as display:
            if options.watch or options.wait:
                return await _follow(view, display, options.wait, deadline)
            display(await view.look(), "")
            return 0


async def _follow(view: FleetView, display: Display, wait: bool, deadline: float) -> int:
    state, since = None, 0.0
    while True:
        began = time.monotonic()
        addons, problem = await view.look(), view.problem()
        if not display(addons, problem) and not wait:
            return 0
        if (latest := None if problem else worst(it.state for it in addons)) != state:
            state, since = latest, began
        late = time.monotonic() >= deadline
        if wait and state and (state.done or state.stopped) and (late or began >= since + _SETTLE):
            return PROBLEMS if state.stopped else 0
        if late and problem:
            raise ConfigError(problem)
        if late:
            print("ocm-async: out of time", file=sys.stderr)
            return PROBLEMS
        # A large fleet gets as long to deliver its changes as it took to look at them.
        now = time.monotonic()
        await anyio.sleep(min(max(_PERIOD, now - began), deadline - now))


@contextmanager
def _display(options: StatusOptions, detailed: bool) -> Iterator[Display]:
    """Only `--watch` shows every change, and in place only on a terminal. The last one stays."""
    console, last = Console(), list[tuple[list[AddOnStatus], str]]()
    live = options.watch and options.output == "text" and sys.stdout.isatty()

    def lines(addons: list[AddOnStatus], problem: str) -> Iterator[Line]:
        width = console.width if sys.stdout.isatty() else None
        yield from as_text(addons, detailed, width, bars=live)
        yield from [(f"Out of date: {problem}", "red")] if problem else ()

    def write(addons: list[AddOnStatus], problem: str) -> bool:
        if options.output == "json":
            return show_json(as_json(addons, problem), one_line=options.watch)
        return show([*lines(addons, problem), *[("", None)] * (options.watch and not live)])

    screen = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    def display(addons: list[AddOnStatus], problem: str) -> bool:
        changed, last[:] = last != [(addons, problem)], [(addons, problem)]
        if live:
            texts = (Text(printable(text), style or "") for text, style in lines(addons, problem))
            screen.update(Text("\n").join(texts), refresh=True)
        elif options.watch and changed:
            return write(addons, problem)
        return True

    try:
        if live:
            screen.start()
        yield display
    finally:
        screen.stop()
        if last and (live or not options.watch):
            write(*last[0])


def as_json(addons: list[AddOnStatus], problem: str) -> Json:
    def counts(found: Counter[str]) -> Json:
        return {name: found[name] for name in COUNTS}

    def addon_json(addon: AddOnStatus) -> Json:
        placements = [
            {
                "placement": str(each.placement) if each.placement else None,
                "state": each.state,
                "counts": counts(each.counts),
                "groups": [
                    {
                        "index": group.index,
                        "title": group.title,
                        "mandatory": group.mandatory,
                        "counts": counts(group.counts),
                    }
                    for group in each.groups
                ],
            }
            for each in addon.placements
        ]
        return {
            "name": addon.name,
            "state": addon.state,
            "counts": counts(addon.counts),
            "placements": placements,
            "notes": addon.notes,
            "failures": [group._asdict() for group in addon.failures],
            "offline": addon.offline,
            "held": addon.held,
            "deferred": addon.deferred,
        }

    return {"addons": [addon_json(addon) for addon in addons], "outOfDate": problem or None}
