"""Change an add-on's record as its revisions begin and end. Each function returns a new one."""

import hashlib
from dataclasses import replace
from typing import Any

import orjson

from ocm_async.addons.model.revision import (
    ConfigHashes,
    asked_rendering,
    has_template,
    is_on,
    with_rendering,
)
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.meta import LastChange, time_text
from ocm_async.apis.rollout import ConfigHash, Evidence, PlacementRecord, Revision, RolloutRecord
from ocm_async.apis.work import AS_OCM, CORRECTED

# How a revision's rollout ended.
COMPLETED, ROLLED_BACK, SUPERSEDED, FOUND = "Completed", "RolledBack", "Superseded", "Found"
_KEPT_REVISIONS = 10


def entry_of(record: RolloutRecord, placement: str) -> PlacementRecord:
    return record.entry(placement) or PlacementRecord(placement=placement)


def newest(record: RolloutRecord, placement: str) -> Revision | None:
    """Return the revision that the placement last asked for."""
    entry = entry_of(record, placement)
    return record.revision(entry.update or entry.stable)


def revision_of(
    record: RolloutRecord, held: ConfigHashes, addon: ManagedClusterAddOn
) -> Revision | None:
    """Return the latest revision that gives a cluster these configs."""
    return next((it for it in reversed(record.revisions) if is_on(it.hashes, held, addon)), None)


def with_entry(record: RolloutRecord, placement: str, **changes: Any) -> RolloutRecord:
    entries = {it.placement: it for it in record.placements}
    entries[placement] = replace(entry_of(record, placement), **changes)
    return replace(record, placements=tuple(entries.values()))


def with_revision(record: RolloutRecord, number: int, **changes: Any) -> RolloutRecord:
    changed = (replace(it, **changes) if it.number == number else it for it in record.revisions)
    return replace(record, revisions=tuple(changed))


def with_desired(
    record: RolloutRecord,
    placement: str,
    desired: ConfigHashes,
    retry: str | None,
    change: LastChange,
    now: float,
) -> RolloutRecord:
    """Begin a revision if the placement asks for other configs, or someone asks for a retry."""
    entry, last = entry_of(record, placement), newest(record, placement)
    if last and not (entry.retry_code and retry == entry.retry_code):
        if last.hashes == desired:
            return record
        known = {config: it or desired.get(config) for config, it in last.hashes.items()}
        if entry.update and not last.ended and known == desired:  # a hash has been filled in
            rendering = _rendering_of(record, desired)
            return with_revision(record, last.number, configs=_listed(desired), rendering=rendering)
    record = _without_update(record, placement, SUPERSEDED, now)
    if (stable := record.revision(entry.stable)) and stable.hashes == desired:
        return record
    record = with_update(record, placement, desired, now)
    authors = {"changed_by": change.manager, "change_cause": change.cause}
    return with_revision(record, record.revisions[-1].number, **authors)


def with_update(
    record: RolloutRecord, placement: str, configs: ConfigHashes, now: float
) -> RolloutRecord:
    number = max((it.number for it in record.revisions), default=0) + 1
    revision = Revision(
        number=number,
        placement=placement,
        configs=_listed(configs),
        rendering=_rendering_of(record, configs),
        began=time_text(now),
    )
    return with_entry(
        replace(record, revisions=(*record.revisions, revision)), placement, update=number
    )


def with_found(
    record: RolloutRecord, placement: str, configs: ConfigHashes, now: float
) -> RolloutRecord:
    """Take configs that clusters already run as the stable revision. Any update stays."""
    entry, rendering = entry_of(record, placement), _rendering_of(record, configs, AS_OCM)
    if (update := record.revision(entry.update)) and update.hashes == configs:
        record = with_revision(record, update.number, ended="", rendering=rendering)
        return completed(record, placement, now, FOUND)
    record = with_update(record, placement, configs, now)
    number = record.revisions[-1].number
    record = with_revision(record, number, ended=time_text(now), result=FOUND, rendering=rendering)
    return with_entry(record, placement, stable=number, update=entry.update)


def completed(
    record: RolloutRecord, placement: str, now: float, result: str = COMPLETED
) -> RolloutRecord:
    number = entry_of(record, placement).update
    return with_entry(_without_update(record, placement, result, now), placement, stable=number)


def ended(record: RolloutRecord, placement: str, result: str, now: float) -> RolloutRecord:
    """End the update, unless it has ended. One that is rolled back stays the update."""
    entry = entry_of(record, placement)
    if (update := record.revision(entry.update)) is None or update.ended:
        return record
    failures = entry.evidence.failures
    return with_revision(
        record, update.number, ended=time_text(now), result=result, failures=failures
    )


def with_retry_code(record: RolloutRecord, placement: str, salt: str) -> RolloutRecord:
    """Give an update that clusters hold up a code. With a new `salt`, no old retry matches."""
    entry = entry_of(record, placement)
    update, evidence = record.revision(entry.update), entry.evidence
    if update is None or entry.retry_code or not (evidence.failures or evidence.vanished):
        return record
    code = f"{digest(encoded(update.hashes))}-{digest(f'{salt} {update.number}')[:6]}"
    return with_entry(record, placement, retry_code=code)


def pruned(record: RolloutRecord, placements: set[str]) -> RolloutRecord:
    """Keep the last revisions and those in use. A dropped placement lasts as long as its own do."""
    kept = {it.number for it in record.revisions[-_KEPT_REVISIONS:]}
    entries = [
        it
        for it in record.placements
        if it.placement in placements or kept & {it.stable, it.update}
    ]
    kept.update(number for it in entries for number in (it.stable, it.update))
    revisions = tuple(it for it in record.revisions if it.number in kept)
    return RolloutRecord(placements=tuple(entries), revisions=revisions)


def encoded(configs: ConfigHashes) -> str:
    """Return the configs as the condition KnownGood lists them."""
    return orjson.dumps([[*it.kind, *it.key, configs[it]] for it in configs]).decode()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _rendering_of(record: RolloutRecord, configs: ConfigHashes, otherwise: str = CORRECTED) -> str:
    """Configs on record keep the rendering that they were proven with, or else began with."""
    alike = [it for it in record.revisions if with_rendering(it.hashes, "") == configs]
    proven = [it.rendering for it in alike if it.result in (COMPLETED, FOUND)]
    unproven = AS_OCM if any(it.rendering == AS_OCM for it in alike) else otherwise
    return (asked_rendering(configs) or [unproven, *proven][-1]) if has_template(configs) else ""


def _without_update(
    record: RolloutRecord, placement: str, result: str, now: float
) -> RolloutRecord:
    record = ended(record, placement, result, now)
    return with_entry(record, placement, update=0, evidence=Evidence(), retry_code="")


def _listed(configs: ConfigHashes) -> tuple[ConfigHash, ...]:
    return tuple(ConfigHash.of(*it) for it in configs.items())
