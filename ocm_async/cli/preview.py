"""What `ocm-async plan -f` prints."""

from collections.abc import Iterator

from ocm_async.cli.output import Line, diff_line
from ocm_async.kube.resource import Json
from ocm_async.reports.preview import Preview
from ocm_async.reports.preview.effects import Diff, Effect, Wave
from ocm_async.text import abridged

_MOST_WAVES = 8
_MOST_DIFFS = 5
_NAMES = 5


def as_json(preview: Preview) -> Json:
    def placed(it: Wave | Diff) -> Json:
        return it._asdict() | {"placement": str(it.placement) if it.placement else None}

    def effect(it: Effect) -> Json:
        return {
            "of": it.title,
            **{name: getattr(it, name) for name in ("gain", "lose", "change", "held")},
            "waves": [placed(wave) for wave in it.waves],
            "notReached": it.not_reached,
            "diffs": [placed(diff) for diff in it.diffs],
            "corrections": it.corrections,
            "warnings": it.warnings,
            "errors": it.errors,
        }

    documents = [(it.document, it.action) for it in preview.edits]
    documents += [(it, "ignore") for it in preview.ignored]
    return {
        "objects": [
            {"object": it.title, "where": it.where, "action": action} for it, action in documents
        ],
        "effects": [effect(it) for it in preview.effects],
    }


def as_text(preview: Preview) -> Iterator[Line]:
    for edit in preview.edits:
        yield f"{edit.action} {edit.document.title} ({edit.document.where})", None
    if ignored := [it.title for it in preview.ignored]:
        yield f"Not previewed, as no add-on or wrapper: {abridged(ignored)}", "yellow"
    if preview.edits or ignored:
        yield "", None
    for effect in preview.effects:
        yield from _effect_lines(effect)
        yield "", None


def summary(preview: Preview) -> Line:
    counts = {
        text: sum(len(getattr(it, name)) for it in preview.effects)
        for name, text in (
            *(("gain", "to install"), ("change", "to change")),
            *(("lose", "to remove"), ("held", "waiting for approval")),
        )
    }
    parts = [f"{count:,} {text}" for text, count in counts.items() if count]
    parts += [f"Placement {it} to create" for it in preview.new_placements]
    outcome = ", ".join(parts) or "no cluster changes"
    return f"Preview{', with errors' * preview.failed}: {outcome}. Nothing was stored.", "bold"


def _effect_lines(effect: Effect) -> Iterator[Line]:
    yield effect.title, "bold"
    rows = (
        ("gain it", effect.gain, "green"),
        ("change", effect.change, "cyan"),
        ("lose it", effect.lose, "red"),
        ("would lose it, but the brake would hold that", effect.held, "yellow"),
    )
    for text, clusters, style in rows:
        yield from [(f"  {text}: {_names(clusters)}", style)] if clusters else ()
    if not (effect.diffs or any(clusters for _, clusters, _ in rows)):
        yield "  no cluster changes", None
    yield from _wave_lines(effect.waves)
    for why, clusters in effect.not_reached.items():
        yield f"  not reached, since {why}: {_names(clusters)}", "yellow"
    yield from ((f"  correction: {text}", "cyan") for text in effect.corrections)
    yield from ((f"  warning: {text}", "yellow") for text in effect.warnings)
    for text, clusters in effect.errors.items():
        yield f"  error on {_names(clusters)}: {text}", "red"
    for clusters, lines, placement in effect.diffs[:_MOST_DIFFS]:
        yield "", None
        where = f"each cluster that {placement} will select" if placement else _names(clusters)
        yield f"  On {where}:", "bold"
        yield from (diff_line(line, indent=4) for line in lines)
    if more := len(effect.diffs[_MOST_DIFFS:]):
        yield f"  and {more} other diffs; see them with --cluster or -o json", None


def _wave_lines(waves: list[Wave]) -> Iterator[Line]:
    """Placements roll out side by side, so each counts its own."""
    for placement in dict.fromkeys(wave.placement for wave in waves):
        own = [wave for wave in waves if wave.placement == placement]
        numbered = [(number, it) for number, it in enumerate(own, 1) if it.clusters]
        for number, wave in numbered[:_MOST_WAVES]:
            title = f"wave {number} of {len(own)} in {placement} ({abridged(wave.groups)})"
            yield f"  {title if placement else 'at once'}: {_names(wave.clusters)}", None
        if rest := [it for _, wave in numbered[_MOST_WAVES:] for it in wave.clusters]:
            yield f"  waves {_MOST_WAVES + 1}-{len(own)} in {placement}: {_names(rest)}", None


def _names(clusters: list[str]) -> str:
    return abridged(clusters, shown=_NAMES)
