"""Wire `addon-registration`. A key is an MCA's, or has no namespace and stands for its fleet."""

from collections.abc import Iterable, Iterator

from ocm_async.addons.controllers import csr
from ocm_async.addons.controllers.cluster.registration import NAME, Registrar
from ocm_async.addons.controllers.fleet import bindings as shared
from ocm_async.addons.hub.configs import ADDONS_BY_CONFIG, HASHED, addons_using
from ocm_async.addons.hub.sources import (
    ADDONS,
    CLUSTERS,
    CMAS,
    UPSTREAM,
    addon_on_cluster,
    instances_of,
)
from ocm_async.addons.registration import account, bindings, status
from ocm_async.addons.registration.templates import desired_configs, template_name
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_template import ConfigObject
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedCluster
from ocm_async.apis.meta import find_condition
from ocm_async.apis.rbac import OwnedRoleBinding
from ocm_async.apis.work import ADDON_NAME_LABEL
from ocm_async.runtime import Caches, Context, Controller, Ref, Subject, Watch, changes_in, may


def _registration_of(addon: ManagedClusterAddOn) -> object:
    return (
        desired_configs(addon),
        addon.configs,
        addon.supported_configs,
        addon.registrations,
        addon.agent_namespace,
        addon.health_mode,
        find_condition(addon.conditions, status.CONDITION),
    )


def _is_unregistered(addon: ManagedClusterAddOn) -> bool:
    return bool(addon.config_references) and not addon.health_mode


def _keys_of(addon: ManagedClusterAddOn, caches: Caches) -> Iterator[Key]:
    if template := template_name(addon):
        yield addon.key
    if shared.may_concern(addon.name, template, caches):
        yield Key("", addon.name)


def _keys_of_all(addons: Iterable[Key], caches: Caches) -> Iterator[Key]:
    """These may be a whole fleet, so each add-on's templates are looked at only once."""
    store, asked = caches.cached(ADDONS), set[tuple[str, str | None]]()
    for key in addons:
        if not isinstance(addon := store.entry(key), ManagedClusterAddOn):
            continue
        if template := template_name(addon):
            yield key
        if (key.name, template) not in asked:
            asked.add((key.name, template))
            if shared.may_concern(key.name, template, caches):
                yield Key("", key.name)


def _for_config(config: ConfigObject, caches: Caches) -> Iterator[Key]:
    return _keys_of_all(addons_using(config, caches), caches)


def _for_cma(cma: ClusterManagementAddOn, caches: Caches) -> Iterator[Key]:
    return _keys_of_all(instances_of(cma, caches), caches)


def _for_cluster(cluster: ManagedCluster, caches: Caches) -> Iterator[Key]:
    addons = caches.cached(ADDONS).in_namespace(cluster.name).readable
    return _keys_of_all((addon.key for addon in addons), caches)


def _for_own(binding: OwnedRoleBinding, caches: Caches) -> list[Key]:
    owner = bindings.owner_of(binding)
    return [Key(binding.namespace, owner.name)] if owner else []


def _for_shared(binding: OwnedRoleBinding, caches: Caches) -> list[Key]:
    addon = binding.labels[ADDON_NAME_LABEL]
    return [Key("", addon)] if addon and not bindings.owner_of(binding) else []


def _subject(key: Key) -> Subject:
    if not key.namespace:
        return Subject(Ref(CMAS, key), addon=key.name)
    return addon_on_cluster(key)


def controller(registrar: Registrar) -> Controller:
    async def reconcile(ctx: Context) -> None:
        if ctx.key.namespace:
            await registrar.reconcile(ctx)
        else:
            await shared.reconcile(registrar.account, registrar.restore_window, ctx)

    def of_cma(cma: ClusterManagementAddOn) -> object:
        return bindings.binds_fleet_group(cma), cma.default_configs, cma.placements

    return Controller(
        name=NAME,
        primary=Watch(ADDONS, _keys_of, changes_in(_registration_of), urgent=_is_unregistered),
        watches=[
            *(Watch(source, _for_config, changes_only=True) for source in HASHED.values()),
            Watch(CMAS, _for_cma, changes_in(of_cma), changes_only=True),
            Watch(CLUSTERS, _for_cluster, changes_in(lambda _: None), changes_only=True),
            # A new binding may be ahead of the admission that it is for, so it wakes nothing.
            Watch(bindings.BINDINGS, _for_own, lambda old, _: old is not None, changes_only=True),
            Watch(bindings.BINDINGS, _for_shared),
        ],
        indexes=[ADDONS_BY_CONFIG, bindings.SHARED_BY_ADDON],
        reconcile=reconcile,
        single_pass=True,
        subject=_subject,
        stands_by_for=UPSTREAM,
        needs=[
            may(ADDONS, "patch", subresource="status"),
            account.right_to_impersonate(registrar.account),
            account.rights_to_bind(registrar.account),
        ],
    )


def controllers(registrar: Registrar) -> list[Controller]:
    return [controller(registrar), csr.controller(registrar.account)]
