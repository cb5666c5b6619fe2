"""An add-on's ManifestWorks, and what they say of its progress."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import orjson

from ocm_async.addons.hub.configs import TEMPLATE
from ocm_async.addons.model.health import shows_failure, unfinished_rollout
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.addon_configs import ConfigReference
from ocm_async.apis.base.record import Key, Unreadable, UnreadableError
from ocm_async.apis.meta import Condition, find_condition, with_condition, without_condition
from ocm_async.apis.work import (
    ADDON_NAME_LABEL,
    ADDON_NAMESPACE_LABEL,
    CONFIG_HASHES,
    ManifestWork,
    Workload,
)
from ocm_async.runtime import Caches, Source

WORKS = Source(ManifestWork, labels={ADDON_NAME_LABEL: None})

CONFIGURED, PROGRESSING = "Configured", "Progressing"
MANIFEST_APPLIED = "ManifestApplied"
UNHEALTHY_BEFORE = "UnhealthyBeforeRollout"  # ours, and only under a gate or a rollback
COMPLETED = Condition(
    type=PROGRESSING, status="False", reason="Completed", message="completed with no errors."
)
NO_WORKS, MISMATCH, NOT_READY = (
    Condition(type=PROGRESSING, status="True", reason=PROGRESSING, message=f"progressing... {why}")
    for why in ("no addon works", "mca and work configs mismatch", "work is not ready")
)


def addon_of(work: ManifestWork, caches: Caches | None = None) -> list[Key]:
    cluster = work.labels.get(ADDON_NAMESPACE_LABEL, work.namespace)
    return [Key(cluster, work.labels[ADDON_NAME_LABEL])]


def works_of(addon: ManagedClusterAddOn, caches: Caches) -> list[ManifestWork]:
    """In its own namespace and its hosting cluster's, hooks included. Raises on any doubt."""
    store = caches.cached(WORKS)
    # A scan of the namespace's few works saves an index entry for every add-on of the fleet.
    nearby = store.in_namespace(addon.namespace)
    works = [
        work
        for work in nearby.readable
        if work.labels[ADDON_NAME_LABEL] == addon.name and ADDON_NAMESPACE_LABEL not in work.labels
    ]
    unreadable: list[Unreadable] = nearby.unreadable
    if host := addon.hosting_cluster:
        hosted = store.lookup(_by_hosted_addon, addon.key)
        works += [work for work in hosted.readable if work.namespace == host]
        unreadable += [each for each in hosted.unreadable if each.key.namespace == host]
    for each in unreadable:
        if each.key.name.startswith(f"addon-{addon.name}-"):
            raise UnreadableError(each)
    return works


def config_hashes(references: Sequence[ConfigReference]) -> dict[str, str]:
    """What the annotation on a work that was made from these references holds."""
    return {
        "/".join((f"{it.resource}.{it.group}".rstrip("."), *it.id.key)): it.hash
        for it in references
        if it.desired
    }


def progress_of(
    addon: ManagedClusterAddOn, works: Sequence[ManifestWork], gated: bool
) -> Condition:
    """The condition Progressing, judged against the references in the MCA's status."""
    if waiting := _not_started(addon):
        return Condition(type=PROGRESSING, status="False", reason=waiting[0], message=waiting[1])
    if not works:
        return NO_WORKS
    wanted = config_hashes(addon.config_references)
    deploying = [it for it in works if not it.name.startswith(f"addon-{addon.name}-pre-delete")]
    matching = [it for it in deploying if all(wanted.values()) and _hashes_on(it) == wanted]
    unready = not all(work.ready for work in matching)
    if len(matching) == len(deploying):
        lack = _why_unhealthy(addon, deploying) if gated and not unready else None
        if lack:
            return replace(NOT_READY, message=f"progressing... {lack}")
        return NOT_READY if unready else COMPLETED
    # With several works both can be true, and upstream writes either.
    stored = find_condition(addon.conditions, PROGRESSING)
    return NOT_READY if unready and stored and stored.message == NOT_READY.message else MISMATCH


def with_progress(
    addon: ManagedClusterAddOn,
    works: Sequence[ManifestWork],
    *,
    gated: bool,
    now: str | None = None,
) -> ManagedClusterAddOn:
    """With its condition Progressing and, once that is complete, its last applied configs."""
    progress = progress_of(addon, works, gated)
    references, renew = addon.config_references, False
    if progress is COMPLETED:
        if any(it.applied != it.desired for it in references):
            references = tuple(replace(it, applied=it.desired) for it in references)
        # A soak is timed from completion, also where the status was False before.
        stored = find_condition(addon.conditions, PROGRESSING)
        renew = stored is not None and stored.reason != COMPLETED.reason
        renew |= references is not addon.config_references
    conditions = with_condition(addon.conditions, progress, now, renew=renew)
    if progress is COMPLETED and find_condition(conditions, UNHEALTHY_BEFORE):
        conditions = without_condition(conditions, UNHEALTHY_BEFORE)
    if conditions is addon.conditions and references is addon.config_references:
        return addon
    return replace(addon, conditions=conditions, config_references=references)


def read_for_progress(work: ManifestWork) -> object:
    """A change to anything else of a work cannot move its add-on's progress."""
    return work.labels, work.annotations.get(CONFIG_HASHES), work.ready, _gated_workloads(work)


def availability(addon: ManagedClusterAddOn) -> str | None:
    condition = find_condition(addon.conditions, "Available")
    return condition.status if condition else None


def is_known_unhealthy(addon: ManagedClusterAddOn, works: Sequence[ManifestWork]) -> bool:
    return availability(addon) == "False" or shows_failure(works)


def _why_unhealthy(addon: ManagedClusterAddOn, works: Sequence[ManifestWork]) -> str | None:
    if not any(reference.kind == TEMPLATE for reference in addon.config_references):
        return None if availability(addon) == "True" else "the add-on is not available"
    # The works of a cluster that waits are not rewritten, so they may not ask about health yet.
    configured = find_condition(addon.conditions, CONFIGURED)
    if configured and configured.status == "False" and not any(map(_gated_workloads, works)):
        return None
    return unfinished_rollout(works)


def _gated_workloads(work: ManifestWork) -> list[Workload]:
    return [workload for workload in work.workloads if workload.asks_revision]


def _not_started(addon: ManagedClusterAddOn) -> tuple[str, str] | None:
    supported = {each.kind for each in addon.supported_configs}
    for config in addon.configs:
        if config.kind not in supported:
            gvr = f"{config.group}/{config.resource}"
            message = f"Configuration with gvr {gvr} is not supported for this addon"
            return "ConfigurationUnsupported", message
    for awaited in (MANIFEST_APPLIED, f"Hosting{MANIFEST_APPLIED}")[
        : 1 + bool(addon.hosting_cluster)
    ]:
        if find_condition(addon.conditions, awaited) is None:
            return f"WaitingFor{awaited}", f"Waiting for ManagedClusterAddOn {awaited} condition"
    return None


def _hashes_on(work: ManifestWork) -> object:
    return _parsed(work.annotations.get(CONFIG_HASHES, "{}"))


@lru_cache(maxsize=256)
def _parsed(text: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _by_hosted_addon(work: ManifestWork) -> list[Key]:
    return addon_of(work) if ADDON_NAMESPACE_LABEL in work.labels else []
