"""`ocm-async status`"""

import gc
import math
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeVar

from cyclopts import Parameter
from rich.console import Console
from rich.live import Live
from rich.text import Text

from ocm_async import clock
from ocm_async.addons.hub.sources import UPSTREAM
from ocm_async.addons.model.strategy import duration
from ocm_async.addons.model.view import worst
from ocm_async.cli import wrapper_status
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
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.resource import Json
from ocm_async.reports.fleet_view import following
from ocm_async.reports.snapshot import reach_hub
from ocm_async.reports.status import COUNTS, AddOnStatus
from ocm_async.reports.wrappers import WrapperStatus, WrapperView, reference_in
from ocm_async.runtime.process.logs import LogSettings, configure_logging
from ocm_async.runtime.settings import ClusterSettings

_PERIOD = 0.5  # seconds between looks
# Seconds for which an outcome must last. The objects of one `kubectl apply` arrive one by one.
_SETTLE = 1.0

Status = TypeVar("Status", AddOnStatus, WrapperStatus)

# Is also told why the status may be out of date, and returns whether anyone still reads.
Display = Callable[[list[Status], str], bool]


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
class SubjectOptions(ReportOptions):
    namespace: Annotated[str | None, Parameter(alias="-n", group="Multi-cluster")] = None
    """Namespace of mccm/NAME or mcsecret/NAME. Default: the only one that has it."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StatusOptions(SubjectOptions):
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
        Show this add-on alone, by placement and group. With mccm/NAME or mcsecret/NAME, show
        which clusters have that MultiClusterConfigMap or MultiClusterSecret.
    """
    options = options or StatusOptions()
    configure_logging(LogSettings(log_level="error"))
    deadline = clock.monotonic() + options.seconds()
    if addon and "/" in addon:
        exit_status = run_until_signal(lambda: _of_wrapper(addon, options, deadline))
    else:
        exit_status = run_until_signal(lambda: _of_addons(addon, options, deadline))
    return INTERRUPTED if exit_status is None else exit_status


async def _of_addons(addon: str | None, options: StatusOptions, deadline: float) -> int:
    async with (
        reach_hub(options.connection) as hub,
        following(hub, addon) as view,
    ):
        if absence := await UPSTREAM.absence(hub):
            print(f"ocm-async: {absence}", file=sys.stderr)
        gc.disable()  # it would walk each large list again and again, and find no cycle
        with progress_line() as progress:
            await view.until_listed(progress)
        gc.freeze()
        gc.enable()

        def text(addons: list[AddOnStatus], width: int | None, live: bool) -> Iterator[Line]:
            return as_text(addons, addon is not None, width, bars=live)

        with _display(options, text, as_json) as display:
            return await _follow(view.look, view.problem, display, options, deadline)


async def _of_wrapper(name: str, options: StatusOptions, deadline: float) -> int:
    def text(wrappers: list[WrapperStatus], width: int | None, live: bool) -> Iterator[Line]:
        return wrapper_status.as_text(wrappers)

    reference = reference_in(name, options.namespace)
    async with reach_hub(options.connection) as admin:
        view = WrapperView(admin, reference)
        with _display(options, text, wrapper_status.as_json) as display:
            return await _follow(view.look, view.problem, display, options, deadline)


async def _follow(
    look: Callable[[], Awaitable[list[Status]]],
    why_out_of_date: Callable[[], str],
    display: Display[Status],
    options: StatusOptions,
    deadline: float,
) -> int:
    if not ((wait := options.wait) or options.watch):
        display(await look(), "")
        return 0
    state, since = None, 0.0
    while True:
        began = clock.monotonic()
        found, problem = await look(), why_out_of_date()
        if not display(found, problem) and not wait:
            return 0
        if (latest := None if problem else worst(it.state for it in found)) != state:
            state, since = latest, began
        late = clock.monotonic() >= deadline
        if wait and state and (state.done or state.stopped) and (late or began >= since + _SETTLE):
            return PROBLEMS if state.stopped else 0
        if late and problem:
            raise ConfigError(problem)
        if late:
            print("ocm-async: out of time", file=sys.stderr)
            return PROBLEMS
        # A large fleet gets as long to deliver its changes as it took to look at them.
        now = clock.monotonic()
        await clock.sleep(min(max(_PERIOD, now - began), deadline - now))


@contextmanager
def _display(
    options: StatusOptions,
    to_text: Callable[[list[Status], int | None, bool], Iterator[Line]],
    to_json: Callable[[list[Status], str], Json],
) -> Iterator[Display[Status]]:
    """Only `--watch` shows every change, and in place only on a terminal. The last one stays."""
    console, last = Console(), list[tuple[list[Status], str]]()
    live: bool = options.watch and options.output == "text" and sys.stdout.isatty()

    def lines(found: list[Status], problem: str) -> Iterator[Line]:
        width = console.width if sys.stdout.isatty() else None
        yield from to_text(found, width, live)
        yield from [(f"Out of date: {problem}", "red")] if problem else ()

    def write(found: list[Status], problem: str) -> bool:
        if options.output == "json":
            return show_json(to_json(found, problem), one_line=options.watch)
        return show([*lines(found, problem), *[("", None)] * (options.watch and not live)])

    screen = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    def display(found: list[Status], problem: str) -> bool:
        changed, last[:] = last != [(found, problem)], [(found, problem)]
        if live:
            texts = (Text(printable(text), style or "") for text, style in lines(found, problem))
            screen.update(Text("\n").join(texts), refresh=True)
        elif options.watch and changed:
            return write(found, problem)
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
