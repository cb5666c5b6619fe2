"""`ocm-async lint`"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from cyclopts import Parameter

from ocm_async.cli.output import PROBLEMS, Line, show, show_json
from ocm_async.reports.lint import Problem
from ocm_async.reports.lint import lint as find_problems
from ocm_async.reports.preview.files import read_documents


def lint(
    files: Annotated[list[str], Parameter(name="FILE", allow_leading_hyphen=True)],
    /,
    *,
    output: Annotated[Literal["text", "json"], Parameter(alias="-o")] = "text",
    strict: Annotated[bool, Parameter(negative=())] = False,
) -> int:
    """Check templates and their configs, with no hub. Exit 0: no errors; 1: errors; 2: unreadable.

    Parameters
    ----------
    files
        Files or folders, or - for standard input.
    output
        Format of the problems.
    strict
        Exit 1 on warnings too.
    """
    documents, subfolders = read_documents(files)
    problems = find_problems(documents)
    if output == "json":
        show_json({"problems": [it._asdict() for it in problems], "skipped": subfolders})
    else:
        show(_as_text(problems, subfolders))
    return PROBLEMS if any(strict or it.severity == "error" for it in problems) else 0


def _as_text(problems: Sequence[Problem], subfolders: Sequence[str]) -> Iterator[Line]:
    for it in problems:
        colour = "red" if it.severity == "error" else "yellow"
        yield f"{it.file}:{it.line}: {it.severity}: {it.cause}", colour
        yield f"  fix: {it.remedy}", None
    yield from ((f"The subfolder {it} was not read.", "yellow") for it in subfolders)
    errors = sum(it.severity == "error" for it in problems)
    yield f"Errors: {errors}. Warnings: {len(problems) - errors}.", "bold"
