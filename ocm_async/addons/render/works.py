"""An add-on's works on one cluster: their names, their marks, and how a stored one is amended."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import orjson

from ocm_async.addons.model.health import is_marked
from ocm_async.addons.model.revision import hashes_in, hashes_on
from ocm_async.addons.render.decorators import ca_name
from ocm_async.addons.render.manifests import Manifest, Marks, Rendering
from ocm_async.addons.render.options import hook_options
from ocm_async.addons.render.pods import annotated
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.base.record import FrozenMap
from ocm_async.apis.meta import OwnerReference, Owners
from ocm_async.apis.work import (
    ADDON_NAME_LABEL,
    ADDON_NAMESPACE_LABEL,
    EXPOSURE,
    RENDERING,
    REVISION,
    ManifestWork,
    Workload,
)
from ocm_async.apis.work_spec import (
    UNCORRECTED,
    fixed_part,
    orphaning_in,
    short_digest,
    spec_digest,
)
from ocm_async.kube.resource import Json

# A merge patch removes only what it names.
_CLEARED = dict.fromkeys(("deleteOption", "manifestConfigs", "executor"))
_CLEARED_OPTION = dict.fromkeys(("selectivelyOrphans", "ttlSecondsAfterFinished"))


def up_to_date(addon: ManagedClusterAddOn, works: Iterable[ManifestWork]) -> list[ManifestWork]:
    """Return the deploy works that were made from the MCA's present configs."""
    given = hashes_in(addon.config_references)
    return [
        it
        for it in deploy_works(addon, works).values()
        if not it.deleting and hashes_on(it) == given
    ]


def marks_for(addon: ManagedClusterAddOn, works: Iterable[ManifestWork], gated: bool) -> Marks:
    """Return the marks that the works are to have. They change only with configs."""
    if not (kept := up_to_date(addon, works)):
        return Marks.ALL if gated else Marks.NONE
    if any(EXPOSURE in work.annotations for work in kept):
        return Marks.ALL
    return Marks.WORKLOADS if any(map(is_marked, kept)) else Marks.NONE


def deploy_works(
    addon: ManagedClusterAddOn, works: Iterable[ManifestWork]
) -> dict[int, ManifestWork]:
    """Return them by number. One with the add-on's label and another name is someone else's."""
    prefix = f"addon-{addon.name}-deploy-"
    return {
        int(number): work
        for work in works
        if work.namespace == addon.namespace and work.name.startswith(prefix)
        if re.fullmatch("0|[1-9][0-9]*", number := work.name.removeprefix(prefix))
    }


def deploy_work_name(addon: ManagedClusterAddOn, number: int) -> str:
    return f"addon-{addon.name}-deploy-{number}"


def hook_work_name(addon: ManagedClusterAddOn) -> str:
    return f"addon-{addon.name}-pre-delete"


def has_objects(addon: ManagedClusterAddOn, works: Iterable[ManifestWork]) -> bool:
    """Whether its works hold anything from a template. The proxy's CA comes from a config."""
    live = (work for work in deploy_works(addon, works).values() if not work.deleting)
    return any(it.name != ca_name(addon.name) for work in live for it in work.manifests)


def authored(manifest: Manifest) -> str:
    """Return a digest of what a Job or Pod cannot change, as it is without decorators."""
    annotations = manifest.body["metadata"].get("annotations") or {}
    return annotations.get(UNCORRECTED) or short_digest(fixed_part(manifest.id, manifest.body))


def as_held(manifests: Iterable[Manifest], works: Iterable[ManifestWork]) -> list[Manifest]:
    """Leave a workload as the works hold it, if any change does harm and its author made none."""
    held = {it.id: it for work in works if not work.deleting for it in work.workloads}
    return [_as_held(it, held[it.id]) if it.id in held else it for it in manifests]


def _as_held(manifest: Manifest, held: Workload) -> Manifest:
    if held.ignores_fields and held.revision == short_digest(manifest.body):
        # 0.2.0 marked it. Taking the mark off would have the agent overwrite the ignored fields.
        return manifest.with_body(annotated(manifest.body, REVISION, held.revision))
    if not (held.fixed and (wanted := fixed_part(manifest.id, manifest.body))):
        return manifest
    # A Job or Pod is immutable, so other decorators would only keep the work from being applied.
    fixed = orjson.loads(held.fixed)
    digest = short_digest(fixed)
    if authored(manifest) != (held.uncorrected or digest) or digest == short_digest(wanted):
        return manifest
    rest = {key: it for key, it in manifest.body["spec"].items() if key not in wanted}
    body = manifest.body | {"spec": rest | fixed}
    return manifest.with_body(annotated(body, UNCORRECTED, held.uncorrected))


def hook_work(
    addon: ManagedClusterAddOn,
    rendering: Rendering,
    stored: ManifestWork | None,
    owner: OwnerReference,
) -> ManifestWork:
    """One that OCM's manager has made is not rewritten only to learn of a failure."""
    name, hooks = hook_work_name(addon), as_held(rendering.hooks, [stored] if stored else [])
    executor = {key: it for key, it in rendering.options.items() if key == "executor"}
    options = (hook_options([it.id for it in hooks], ask_for_failure=ask) for ask in (False, True))
    plain, ours = (work_of(addon, name, hooks, it | executor, {}, owner) for it in options)
    return plain if stored and stored.digest == plain.digest else ours


def amended(stored: ManifestWork, wanted: ManifestWork) -> ManifestWork:
    """Others' labels and annotations stay. The spec is sent only if it differs."""
    labels = {key: it for key, it in stored.labels.items() if key != ADDON_NAMESPACE_LABEL}
    annotations = {
        key: it for key, it in stored.annotations.items() if key not in (EXPOSURE, RENDERING)
    }
    keeps_owners = not wanted.owners or _identities(stored.owners) == _identities(wanted.owners)
    result = replace(
        stored,
        labels=FrozenMap(labels | dict(wanted.labels)),
        annotations=FrozenMap({**annotations, **wanted.annotations}),
        owners=stored.owners if keeps_owners else wanted.owners,
    )
    same_rules = stored.orphaning.covers(wanted.orphaning) and wanted.orphaning.covers(
        stored.orphaning
    )
    if (stored.digest == wanted.digest and same_rules) or wanted.spec is None:
        return result
    spec = _CLEARED | wanted.spec
    if option := spec["deleteOption"]:
        spec["deleteOption"] = _CLEARED_OPTION | option
    if stored.digest == wanted.digest:  # a patch of the manifests would drop their nulls
        spec = (stored.spec or {}) | {"deleteOption": spec["deleteOption"]}
    return replace(
        result,
        spec=spec,
        digest=wanted.digest,
        manifests=wanted.manifests,
        orphaning=wanted.orphaning,
        generation=stored.generation + 1,  # as the server will have it, which a plan goes on from
    )


def _identities(owners: Owners) -> list[object]:
    """Without the API version, which differs between OCM's releases."""
    return [(it.uid, it.controller, it.block_owner_deletion) for it in owners]


def work_of(
    addon: ManagedClusterAddOn,
    name: str,
    manifests: Sequence[Manifest],
    options: Json,
    annotations: dict[str, str],
    owner: OwnerReference | None,
) -> ManifestWork:
    return ManifestWork(
        namespace=addon.namespace,
        name=name,
        labels=FrozenMap({ADDON_NAME_LABEL: addon.name}),
        annotations=FrozenMap(annotations),
        owners=(replace(owner, controller=True, block_owner_deletion=True),) if owner else (),
        digest=spec_digest((each.digest for each in manifests), options),
        manifests=tuple(each.id for each in manifests),
        orphaning=orphaning_in(options),
        spec={"workload": {"manifests": [each.body for each in manifests]}, **options},
    )
