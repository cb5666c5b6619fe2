"""What the commands print, and how they exit."""

import os
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.style import Style

CHANGES = PROBLEMS = 1
ERROR = 2
INTERRUPTED = 130

Line = tuple[str, str | None]  # the text, and a rich style


def printable(text: str) -> str:
    """Text from objects must not move the cursor or start a line of its own."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def show(lines: Iterable[Line]) -> None:
    """Write directly: a plan for a large hub is too long for rich's layout engine."""
    console = Console()
    coloured = console.is_terminal and not console.no_color
    try:
        for text, style in lines:
            safe = printable(text)
            print(Style.parse(style).render(safe) if style and coloured else safe)
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
