"""Wording that every layer shares."""

from collections.abc import Sequence
from datetime import UTC, datetime


def abridged(texts: Sequence[str], separator: str = ", ", shown: int = 3) -> str:
    """The first few, and how many more there are: a hub can have thousands that are alike."""
    more = len(texts) - shown
    return separator.join([*texts[:shown], *([f"and {more} more"] if more > 0 else [])])


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
