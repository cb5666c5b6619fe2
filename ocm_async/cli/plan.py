"""`ocm-async plan`"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import orjson
from cyclopts import Parameter
from rich.console import Console
from rich.live import Live
from rich.text import Text

from ocm_async.cli.loop import run_until_signal
from ocm_async.cli.options import CommonOptions
from ocm_async.cli.output import CHANGES, ERROR, INTERRUPTED, Line, show
from ocm_async.kube.resource import Json
from ocm_async.reports.diff import both_sides, diff_lines
from ocm_async.reports.plan import Focus, Note, Plan, Step, make_plan
from ocm_async.runtime import Action, Subject
from ocm_async.runtime.process.logs import LogSettings, configure_logging
from ocm_async.text import abridged

_SET_ASIDE = {"paused": "held by a pause", "held": "waiting for approval", "errors": "failing"}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class PlanOptions(CommonOptions):
    output: Annotated[Literal["text", "json"], Parameter(alias="-o", group="Plan")] = "text"
    """Format of the plan."""
    cluster: Annotated[str | None, Parameter(group="Plan")] = None
    """Show only the add-on changes for this ManagedCluster."""
    addon: Annotated[str | None, Parameter(group="Plan")] = None
    """Show only the changes for this add-on."""


def plan(options: PlanOptions | None = None) -> int:
    """Show what the operator would change, and why. Exit 0: nothing; 1: changes; 2: error."""
    options = options or PlanOptions()
    configure_logging(LogSettings(log_level="error"))
    controllers, required = options.chosen()
    narrowed = bool(options.cluster or options.addon or options.controllers)
    focus = Focus(options.cluster, options.addon, explain=narrowed)
    with Live(console=Console(stderr=True), transient=True, redirect_stdout=False) as live:

        def progress(text: str) -> None:
            live.update(Text(text))

        made = run_until_signal(
            lambda: make_plan(controllers, required, options.connection, focus, progress)
        )
    if made is None:
        return INTERRUPTED
    if options.output == "json":
        layout = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        sys.stdout.buffer.write(orjson.dumps(as_json(made), option=layout))
    else:
        show(as_text(made))
    changes = made.held or any(not step.paused for step in made.steps)
    return ERROR if made.errors else CHANGES if changes else 0


def as_json(made: Plan) -> Json:
    def change(step: Step) -> Json:
        target = step.change.target
        before, after = both_sides(step.change, step.api_version)
        return {
            "action": step.change.action,
            "kind": target.resource.kind,
            "namespace": target.namespace,
            "name": target.name,
            "controller": step.controller,
            **_subject_fields(step.subject),
            "reason": step.reason,
            "paused": step.paused,
            "dependsOnEarlierChange": step.follows_earlier_step,
            "before": before,
            "after": after,
        }

    def notes(found: list[Note]) -> list[Json]:
        return [
            {"controller": it.controller, **_subject_fields(it.subject), "message": it.text}
            for it in found
        ]

    return {
        "changes": [change(step) for step in made.steps],
        "errors": notes(made.errors),
        "skipped": notes(made.skipped),
        "unchanged": notes(made.unchanged),
        "held": notes(made.held),
        "warnings": notes(made.warnings),
        "notices": made.notices,
        "summary": _counts(made),
    }


def _subject_fields(subject: Subject | None) -> Json:
    if subject is None:
        return dict.fromkeys(("key", "cluster", "addon"))
    names = {"cluster": subject.cluster or None, "addon": subject.addon or None}
    return {"key": str(subject.primary.key), **names}


def _subject_text(subject: Subject) -> str:
    return f"{subject.cluster}/{subject.addon}" if subject.cluster else str(subject.primary.key)


def as_text(made: Plan) -> Iterator[Line]:
    for step in made.steps:
        yield from _step_lines(step)
    for heading, notes, style in (
        ("Nothing is needed for:", made.unchanged, None),
        ("Skipped:", made.skipped, None),
        ("Warnings:", made.warnings, "yellow"),
        ("Held:", made.held, "yellow"),
        ("Errors:", made.errors, "red"),
    ):
        if notes:
            yield heading, "bold"
            yield from ((f"  {text}", style) for text in _grouped(notes, notes is made.held))
            yield "", None
    yield from ((notice, "yellow") for notice in made.notices)
    counts = _counts(made)
    parts = [f"{counts[action]:,} to {action}" for action in Action if counts[action]]
    parts += [f"{counts[what]:,} {text}" for what, text in _SET_ASIDE.items() if counts[what]]
    yield f"Plan: {', '.join(parts) or 'no changes'}.", "bold"


def _step_lines(step: Step) -> Iterator[Line]:
    target = step.change.target
    held = "paused, else would " if step.paused else ""
    yield f"{held}{step.change.action} {target.resource.kind} {target.key}", "bold"
    yield f"  {step.controller}: {step.reason}", None
    if step.follows_earlier_step:
        yield f"  depends on the earlier changes for {_subject_text(step.subject)}", None
    for line in diff_lines(step.change, step.api_version):
        yield f"  {line}", {"+": "green", "-": "red"}.get(line[0])
    yield "", None


def _grouped(notes: list[Note], name_all: bool) -> Iterator[str]:
    """One line for each distinct text, since a hub can have thousands that are alike."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for note in notes:
        groups[note.controller, note.text] += [_subject_text(note.subject)] if note.subject else []
    for (controller, text), keys in groups.items():
        names = ", ".join(sorted(keys)) if name_all else abridged(sorted(keys))
        yield f"{controller} {names}: {text}" if names else f"{controller}: {text}"


def _counts(made: Plan) -> dict[str, int]:
    tally = Counter("paused" if step.paused else step.change.action.value for step in made.steps)
    kinds = [*(action.value for action in Action), "paused"]
    return {kind: tally[kind] for kind in kinds} | {
        "held": len(made.held),
        "errors": len(made.errors),
    }
