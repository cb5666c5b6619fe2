"""Which works an add-on should have, and how the stored ones differ from them. It is pure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import NO_DEFAULT
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base.record import FrozenMap, Key, UnreadableError
from ocm_async.apis.meta import OwnerReference, Owners, find_condition
from ocm_async.apis.work import ADDON_NAME_LABEL, ADDON_NAMESPACE_LABEL, CONFIG_HASHES, ManifestWork
from ocm_async.apis.work_spec import canonical, spec_digest
from ocm_async.controllers.addon.hub.configs import (
    TEMPLATE,
    TEMPLATES,
    Inputs,
    MissingConfig,
    first_reference,
    inputs_of,
)
from ocm_async.controllers.addon.hub.sources import CLUSTER_STATES, CMAS
from ocm_async.controllers.addon.hub.template.limits import RenderError
from ocm_async.controllers.addon.hub.template.options import hook_options
from ocm_async.controllers.addon.hub.template.render import Manifest, Recipe, Rendering, render
from ocm_async.controllers.addon.hub.template.split import split
from ocm_async.controllers.addon.hub.works import CONFIGURED, config_hashes, works_of
from ocm_async.kube.resource import Json
from ocm_async.runtime import Caches

# Each is a fault of one add-on's inputs, and is told in its conditions.
BAD_INPUT = (RenderError, MissingConfig, UnreadableError)

# A merge patch removes only what it names.
_CLEARED = dict.fromkeys(("deleteOption", "manifestConfigs", "executor"))


class Changes(NamedTuple):
    """In the order in which they are safe to make, if each succeeds."""

    write: Sequence[ManifestWork] = ()
    delete: Sequence[ManifestWork] = ()
    awaited: str = ""  # a work that must finish terminating before any change is made


class Preview(NamedTuple):
    """What the controller makes of one add-on, for reports that only read."""

    refusal: str = ""  # why it cannot be rendered; its works then stay as they are
    waiting: str = ""  # why its works are not written now
    differing: Sequence[str] = ()  # the works that would be created, changed or deleted
    warnings: Sequence[str] = ()
    rendering: Rendering | None = None


def preview(addon: ManagedClusterAddOn, caches: Caches) -> Preview | None:
    """None if it has no template. It needs the caches of the controller's sources."""
    try:
        if (inputs := inputs_of(addon, caches)) is None:
            return None
        rendering = render(recipe_of(addon, inputs, caches), addon.namespace)
        changes = changes_for(addon, rendering, works_of(addon, caches), owner=None)
    except BAD_INPUT as error:
        return Preview(refusal=str(error))
    waiting = why_not_yet(addon) or ("" if inputs.admitted else NOT_ADMITTED)
    differing = [work.name for work in (*changes.write, *changes.delete)]
    return Preview("", waiting, differing, rendering.warnings, rendering)


NOT_ADMITTED = "a config has been edited, and the rollout has not reached this cluster"


def has_template(addon: ManagedClusterAddOn) -> bool:
    return first_reference(addon, TEMPLATE) is not None


def why_not_yet(addon: ManagedClusterAddOn) -> str:
    if find_condition(addon.conditions, "RegistrationApplied") is None:
        return "its registration has not been tried yet"
    configured = find_condition(addon.conditions, CONFIGURED)
    return "" if configured and configured.status == "True" else "it is not Configured"


def recipe_of(addon: ManagedClusterAddOn, inputs: Inputs, caches: Caches) -> Recipe:
    cluster = caches.cached(CLUSTER_STATES).get(Key("", addon.namespace))
    cma = caches.cached(CMAS).get(Key("", addon.name))
    configs_from: AddOnTemplate | None = inputs.template
    # OCM takes manifestConfigs from the default template. Where nothing overrides the default, the
    # cluster's template is or was that one, and a new default must wait for its rollout.
    if cma and (overrides_template(cma) or any(it.kind == TEMPLATE for it in addon.configs)):
        default = default_template(cma)
        configs_from = caches.cached(TEMPLATES).get(Key("", default)) if default else None
        if default and configs_from is None:  # its update strategies may be guarding objects
            raise MissingConfig(
                f"the default AddOnTemplate {default} does not exist, and gives the manifestConfigs"
            )
    registries = cluster.image_registries if cluster else ""
    gated = cma is not None and cma.gated
    return Recipe(addon.name, inputs.template, inputs.config, registries, configs_from, gated)


def default_template(cma: ClusterManagementAddOn) -> str:
    name = next((it.name for it in cma.default_configs if it.kind == TEMPLATE), "")
    return "" if name == NO_DEFAULT else name


def overrides_template(cma: ClusterManagementAddOn) -> bool:
    return any(it.kind == TEMPLATE for placement in cma.placements for it in placement.configs)


def deploy_works(
    addon: ManagedClusterAddOn, works: Iterable[ManifestWork]
) -> dict[int, ManifestWork]:
    """By their numbers. A work with the add-on's label and any other name is someone else's."""
    prefix = f"addon-{addon.name}-deploy-"
    return {
        int(number): work
        for work in works
        if work.namespace == addon.namespace and work.name.startswith(prefix)
        if re.fullmatch("0|[1-9][0-9]*", number := work.name.removeprefix(prefix))
    }


def hook_work_name(addon: ManagedClusterAddOn) -> str:
    return f"addon-{addon.name}-pre-delete"


def changes_for(
    addon: ManagedClusterAddOn,
    rendering: Rendering,
    works: Iterable[ManifestWork],
    owner: OwnerReference | None,
) -> Changes:
    """Without an `owner`, the stored works' owners are taken to be right."""
    stored, ids = deploy_works(addon, works), {each.id for each in rendering.manifests}
    for work in stored.values():
        if work.deleting and not ids.isdisjoint(work.manifests):
            return Changes(awaited=work.name)
    places = {number: work.manifests for number, work in stored.items() if not work.deleting}
    annotations = {CONFIG_HASHES: canonical(config_hashes(addon.config_references)).decode()}
    first, last, delete = list[ManifestWork](), list[ManifestWork](), []
    for number, manifests in split(rendering.manifests, places, stored).items():
        if not manifests:
            delete.append(stored[number])
            continue
        name = f"addon-{addon.name}-deploy-{number}"
        # A deletion that orphans the works has taken their owner away on purpose.
        adopter = None if addon.deleting and number in stored else owner
        work = _work(addon, name, manifests, rendering.options, annotations, adopter)
        if number not in stored or amended(stored[number], work) != stored[number]:
            gives_away = ids.intersection(places.get(number, ())).difference(work.manifests)
            (last if gives_away else first).append(work)
    return Changes([*first, *last], delete)


def hook_work(
    addon: ManagedClusterAddOn,
    hooks: Sequence[Manifest],
    stored: ManifestWork | None,
    owner: OwnerReference,
) -> ManifestWork:
    """One that OCM's manager has made is not rewritten only to learn of a failure."""
    name, ids = hook_work_name(addon), [each.id for each in hooks]
    plain, ours = (
        _work(addon, name, hooks, hook_options(ids, ask_for_failure=it), {}, owner)
        for it in (False, True)
    )
    return plain if stored and stored.digest == plain.digest else ours


def amended(stored: ManifestWork, wanted: ManifestWork) -> ManifestWork:
    """Others' labels and annotations stay. The spec is sent only if it differs."""
    labels = {key: it for key, it in stored.labels.items() if key != ADDON_NAMESPACE_LABEL}
    keeps_owners = not wanted.owners or _identities(stored.owners) == _identities(wanted.owners)
    result = replace(
        stored,
        labels=FrozenMap(labels | dict(wanted.labels)),
        annotations=FrozenMap({**stored.annotations, **wanted.annotations}),
        owners=stored.owners if keeps_owners else wanted.owners,
    )
    if stored.digest == wanted.digest or wanted.spec is None:
        return result
    spec = _CLEARED | wanted.spec
    if option := spec["deleteOption"]:
        spec["deleteOption"] = option | {"ttlSecondsAfterFinished": None}
    return replace(
        result,
        spec=spec,
        digest=wanted.digest,
        manifests=wanted.manifests,
        generation=stored.generation + 1,  # as the server will have it, which a plan goes on from
    )


def _identities(owners: Owners) -> list[object]:
    """Without the API version, which differs between OCM's releases."""
    return [(it.uid, it.controller, it.block_owner_deletion) for it in owners]


def _work(
    addon: ManagedClusterAddOn,
    name: str,
    manifests: Sequence[Manifest],
    options: Json,
    annotations: dict[str, str],
    owner: OwnerReference | None,
) -> ManifestWork:
    """It has no label, annotation or owner of our own, which OCM's manager would strip again."""
    return ManifestWork(
        namespace=addon.namespace,
        name=name,
        labels=FrozenMap({ADDON_NAME_LABEL: addon.name}),
        annotations=FrozenMap(annotations),
        owners=(replace(owner, controller=True, block_owner_deletion=True),) if owner else (),
        digest=spec_digest((each.digest for each in manifests), options),
        manifests=tuple(each.id for each in manifests),
        spec={"workload": {"manifests": [each.body for each in manifests]}, **options},
    )
