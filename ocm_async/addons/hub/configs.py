"""The config objects of template add-ons, and which of them an MCA is to be deployed from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ocm_async.addons.hub.sources import ADDONS, cma_of
from ocm_async.apis.addon import GROUP, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import ConfigId, ConfigReference, Kind
from ocm_async.apis.addon_template import AddOnDeploymentConfig, AddOnTemplate, ConfigObject
from ocm_async.apis.base.record import Key
from ocm_async.runtime import Caches, Source, Terminal

TEMPLATE = Kind(GROUP, "addontemplates")
DEPLOYMENT_CONFIG = Kind(GROUP, "addondeploymentconfigs")

TEMPLATES = Source(AddOnTemplate)
DEPLOYMENT_CONFIGS = Source(AddOnDeploymentConfig)
# The kinds that the hub's manager hashes. Any other is hashed by its add-on's own controller.
HASHED: dict[Kind, Source[Any]] = {TEMPLATE: TEMPLATES, DEPLOYMENT_CONFIG: DEPLOYMENT_CONFIGS}


class MissingConfig(Terminal):
    """Its watch wakes the key when it appears."""


class Inputs(NamedTuple):
    template: AddOnTemplate
    config: AddOnDeploymentConfig | None
    # Whether both still have the hashes that the MCA was given. If not, one was edited in place,
    # and the rollout has yet to admit this cluster to that edit.
    admitted: bool


def is_template_addon(cma: ClusterManagementAddOn) -> bool:
    return any(default.kind == TEMPLATE for default in cma.default_configs)


def find_config(config: ConfigId, caches: Caches) -> ConfigObject | None:
    """Of a hashed kind. It raises if the object is unreadable."""
    source = HASHED[config.kind]
    key = config.key if source.kind.resource.namespaced else Key("", config.key.name)
    found: ConfigObject | None = caches.cached(source).get(key)
    return found


def id_of(config: ConfigObject) -> ConfigId:
    return ConfigId(Kind(GROUP, config.resource.plural), config.key)


def inputs_of(addon: ManagedClusterAddOn, caches: Caches) -> Inputs | None:
    """The first reference of each kind counts. None means that it has been given no template."""
    template, config = (first_reference(addon, kind) for kind in (TEMPLATE, DEPLOYMENT_CONFIG))
    if template is None:
        return None
    references = [template, config] if config else [template]
    found: list[Any] = [find_config(reference.id, caches) for reference in references]
    for reference, each in zip(references, found, strict=True):
        if each is None:
            kind = HASHED[reference.kind].kind.resource.kind
            raise MissingConfig(f"{kind} {reference.id.key} does not exist")
    if not addon.deleting or cma_of(addon, caches):  # hooks outlive the CMA that named them
        check_meant(found[0], addon, caches)
    admitted = all(it.hash == each.hash for it, each in zip(references, found, strict=True))
    return Inputs(found[0], found[1] if config else None, admitted)


def check_meant(template: AddOnTemplate, addon: ManagedClusterAddOn, caches: Caches) -> None:
    """A cluster can write its MCA's status, so a name there is not enough."""
    if template.addon_name == addon.name:
        return
    # An earlier version is named nowhere, but shares its addonName with one that is.
    named = (caches.cached(TEMPLATES).get(Key("", it)) for it in _named_by_hub(addon, caches))
    if not any(it and it.addon_name == template.addon_name for it in named):
        raise MissingConfig(
            f"AddOnTemplate {template.name} is not for this add-on: its spec.addonName differs, "
            "and neither the ManagedClusterAddOn nor the ClusterManagementAddOn names it"
        )


def addons_using(config: ConfigObject, caches: Caches) -> list[Key]:
    """The MCAs whose status refers to it."""
    found = caches.cached(ADDONS).lookup(_by_reference, comparable(id_of(config)))
    return [addon.key for addon in found.readable]


def comparable(config: ConfigId) -> ConfigId:
    """A reference to a template may carry a namespace, which means nothing."""
    return config._replace(key=Key("", config.key.name)) if config.kind == TEMPLATE else config


def _named_by_hub(addon: ManagedClusterAddOn, caches: Caches) -> Iterator[str]:
    configs = list(addon.configs)
    if cma := cma_of(addon, caches):
        configs += [*cma.default_configs, *(it for each in cma.placements for it in each.configs)]
        for entry in cma.progressions:
            yield from (it.key.name for it in entry.recorded_as_good or () if it.kind == TEMPLATE)
    yield from (config.name for config in configs if config.kind == TEMPLATE)


def first_reference(addon: ManagedClusterAddOn, kind: Kind) -> ConfigReference | None:
    return next((it for it in addon.config_references if it.kind == kind and it.desired), None)


def _by_reference(addon: ManagedClusterAddOn) -> list[ConfigId]:
    return [comparable(it.id) for it in addon.config_references if it.kind in HASHED]


ADDONS_BY_CONFIG = (ADDONS, _by_reference)
