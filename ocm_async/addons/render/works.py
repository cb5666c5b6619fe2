"""Which works an add-on should have, and how the stored ones differ from them. It is pure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ocm_async.addons.hub.configs import TEMPLATE, TEMPLATES, Inputs, MissingConfig, first_reference
from ocm_async.addons.hub.sources import CLUSTER_STATES, CMAS
from ocm_async.addons.hub.works import CONFIGURED
from ocm_async.addons.render.decorators import ca_name
from ocm_async.addons.render.limits import RenderError
from ocm_async.addons.render.manifests import Manifest, Recipe
from ocm_async.addons.render.options import hook_options
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import NO_DEFAULT
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base.record import FrozenMap, Key, UnreadableError
from ocm_async.apis.meta import OwnerReference, Owners, find_condition
from ocm_async.apis.work import ADDON_NAME_LABEL, ADDON_NAMESPACE_LABEL, ManifestWork
from ocm_async.apis.work_spec import orphaning_in, spec_digest
from ocm_async.kube.resource import Json
from ocm_async.runtime import Caches

# Each is a fault of one add-on's inputs, and is told in its conditions.
BAD_INPUT = (RenderError, MissingConfig, UnreadableError)

# A merge patch removes only what it names.
_CLEARED = dict.fromkeys(("deleteOption", "manifestConfigs", "executor"))
_CLEARED_OPTION = dict.fromkeys(("selectivelyOrphans", "ttlSecondsAfterFinished"))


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


def deploy_work_name(addon: ManagedClusterAddOn, number: int) -> str:
    return f"addon-{addon.name}-deploy-{number}"


def hook_work_name(addon: ManagedClusterAddOn) -> str:
    return f"addon-{addon.name}-pre-delete"


def has_objects(addon: ManagedClusterAddOn, works: Iterable[ManifestWork]) -> bool:
    """Whether its works hold anything from a template. The proxy's CA comes from a config."""
    live = (work for work in deploy_works(addon, works).values() if not work.deleting)
    return any(it.name != ca_name(addon.name) for work in live for it in work.manifests)


def hook_work(
    addon: ManagedClusterAddOn,
    hooks: Sequence[Manifest],
    stored: ManifestWork | None,
    owner: OwnerReference,
) -> ManifestWork:
    """One that OCM's manager has made is not rewritten only to learn of a failure."""
    name, ids = hook_work_name(addon), [each.id for each in hooks]
    plain, ours = (
        work_of(addon, name, hooks, hook_options(ids, ask_for_failure=it), {}, owner)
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
    same_rules = stored.orphaning.covers(wanted.orphaning) and wanted.orphaning.covers(
        stored.orphaning
    )
    if (stored.digest == wanted.digest and same_rules) or wanted.spec is None:
        return result
    spec = _CLEARED | wanted.spec
    if option := spec["deleteOption"]:
        spec["deleteOption"] = _CLEARED_OPTION | option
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
    """It has no label, annotation or owner of our own, which OCM's manager would strip again."""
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
