"""Which changes wake which of the add-on manager's keys, for each of its steps."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

from ocm_async.addons.controllers.cluster.hooks import HOOK_COMPLETED
from ocm_async.addons.controllers.fleet import summary
from ocm_async.addons.controllers.fleet.bindings import may_concern
from ocm_async.addons.controllers.keys import REGISTRATION, ROLLOUT, TEMPLATE, FleetKey
from ocm_async.addons.hub import configs, placements, prerequisites, works
from ocm_async.addons.hub.fleet import spec_of
from ocm_async.addons.hub.removals import EMPTYING, approval_on
from ocm_async.addons.hub.sources import (
    ACTIONS,
    ADDONS,
    CLUSTER_STATES,
    CMAS,
    RELEASE,
    ROLLOUTS,
    SNAPSHOTS,
    cma_of,
    instances_of,
)
from ocm_async.addons.model.outcome import RELAPSED, STALLED
from ocm_async.addons.model.progress import (
    CONFIGURED,
    MANIFEST_APPLIED,
    PROGRESSING,
    availability,
    registration_refusal,
)
from ocm_async.addons.registration import bindings, status
from ocm_async.addons.render.parsed import PRE_DELETE
from ocm_async.apis.addon import LIFECYCLE, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_template import AddOnTemplate, ConfigObject
from ocm_async.apis.base.record import Key, Object
from ocm_async.apis.cluster import ManagedClusterState
from ocm_async.apis.meta import find_condition
from ocm_async.apis.rbac import OwnedRoleBinding
from ocm_async.apis.rollout import AddOnRollout
from ocm_async.apis.snapshot import AddOnSnapshot
from ocm_async.apis.work import ADDON_NAME_LABEL, AVAILABLE
from ocm_async.brake import carried
from ocm_async.runtime import Caches, Watch, changes_in, no_keys

Keys = Callable[[Any, Caches], Iterable[Key]]

# For a source whose keys another watch already walks at the start.
_on_change = partial(Watch[Any], changes_only=True)
_hash_changes = changes_in(attrgetter("hash"))


def _on_cluster(cluster: Object, caches: Caches) -> list[Key]:
    return [addon.key for addon in caches.cached(ADDONS).in_namespace(cluster.name).readable]


def _users_of(config: ConfigObject, caches: Caches) -> list[Key]:
    return configs.addons_using(configs.id_of(config), caches)


def _users_of_snapshot(snapshot: AddOnSnapshot, caches: Caches) -> list[Key]:
    users = configs.addons_using(snapshot.source.id, caches)
    return [key for key in users if key.name == snapshot.addon]


def _addons(keys: Iterable[Key], caches: Caches) -> Iterator[ManagedClusterAddOn]:
    found = map(caches.cached(ADDONS).entry, keys)
    return (addon for addon in found if isinstance(addon, ManagedClusterAddOn))


# addon-rollout


def _rollouts_of(keys: Keys) -> Keys:
    return lambda changed, caches: [FleetKey.ROLLOUTS.of(it.name) for it in keys(changed, caches)]


def _cma_for_rollout(cma: ClusterManagementAddOn) -> object:
    """Leave out the counts in its conditions, which change all through a rollout."""
    entries = [(it.key, it.config_references) for it in cma.progressions]
    return spec_of(cma), cma.generation, cma.default_references, entries


def _addon_for_rollout(addon: ManagedClusterAddOn) -> object:
    """Leave out the generations of its configs, and the wording of others' conditions."""
    ours = (CONFIGURED, PROGRESSING, RELAPSED, STALLED)
    return (
        (addon.configs, addon.supported_configs, addon.annotations),
        (addon.paused, addon.deleting, availability(addon), registration_refusal(addon)),
        [(it.kind, it.desired, it.applied) for it in addon.config_references],
        [
            it if it.type in ours else it.type
            for it in addon.conditions
            if it.type in ours or it.type.endswith(MANIFEST_APPLIED)
        ],
    )


def _if_managed(addon: ManagedClusterAddOn, caches: Caches) -> list[Key]:
    cma = cma_of(addon, caches)
    return [addon.key] if cma and cma.managed else []


def _on_or_wanted_on(cluster: ManagedClusterState, caches: Caches) -> list[Key]:
    """Include add-ons that are yet to be installed there, since a stage may be waiting for one."""
    return [*_on_cluster(cluster, caches), *placements.wanted_on(cluster, caches)]


def _rolled_out_with(config: ConfigObject, caches: Caches) -> list[Key]:
    named = configs.id_of(config)
    cmas = caches.cached(CMAS).lookup(configs.named_by, named).readable
    addons = caches.cached(ADDONS).lookup(configs.own_configs, named).readable
    cmas += [it for cma in cmas for it in prerequisites.dependents_of(cma.name, caches)]
    return [*(FleetKey.ROLLOUTS.of(cma.name) for cma in cmas), *(addon.key for addon in addons)]


def _all_dependents(changed: Object, caches: Caches) -> list[Key]:
    """Any add-on can close or break a cycle."""
    return [FleetKey.ROLLOUTS.of(it.name) for it in prerequisites.all_dependents(caches)]


def _its_rollouts(changed: Object, caches: Caches) -> list[Key]:
    addon = changed.addon if isinstance(changed, AddOnSnapshot) else changed.name
    return [FleetKey.ROLLOUTS.of(addon)]


def _all_rollouts(changed: Object, caches: Caches) -> list[Key]:
    return [FleetKey.ROLLOUTS.of(it.key.name) for it in caches.cached(CMAS).entries()]


def _its_summary(changed: Object, caches: Caches) -> list[Key]:
    """Its dependents' summaries say where it holds them up."""
    dependents = (it.name for it in prerequisites.dependents_of(changed.name, caches))
    return summary.keys_of([changed.name, *dependents], caches)


def _all_summaries(changed: Object, caches: Caches) -> list[Key]:
    return summary.keys_of((it.key.name for it in caches.cached(ROLLOUTS).entries()), caches)


# The CMA's key visits the whole fleet, so no MCA need be walked at the start.
_ROLLOUT: list[Watch[Any]] = [
    Watch(CMAS, _its_rollouts, changes_in(_cma_for_rollout), urgent=lambda cma: True),
    Watch(ROLLOUTS, _its_rollouts, changes_in(lambda it: it.spec)),
    _on_change(SNAPSHOTS, _its_rollouts),
    _on_change(ACTIONS, lambda action, caches: [FleetKey.ROLLOUTS.of(action.spec.addon)]),
    _on_change(CMAS, _all_dependents, changes_in(_cma_for_rollout)),
    _on_change(placements.DECISIONS, prerequisites.dependents_placed_by),
    _on_change(ADDONS, prerequisites.dependents_on_cluster, changes_in(prerequisites.readiness)),
    _on_change(RELEASE, _all_rollouts, changes_in(attrgetter("since_1_4"))),
    _on_change(ADDONS, _if_managed, changes_in(_addon_for_rollout)),
    _on_change(works.WORKS, works.addon_of),
    _on_change(placements.PLACEMENTS, _rollouts_of(placements.users_of_placement)),
    _on_change(placements.DECISIONS, _rollouts_of(placements.users_of_decision)),
    _on_change(
        CLUSTER_STATES,
        _on_or_wanted_on,
        changes_in(lambda it: (it.paused, it.offline, it.annotations)),
    ),
    *(_on_change(source, _rolled_out_with, _hash_changes) for source in configs.HASHED.values()),
    Watch(ROLLOUTS, _its_summary),
    _on_change(ADDONS, _its_summary),
    _on_change(CMAS, _all_summaries, changes_in(spec_of)),
    _on_change(CMAS, _its_summary),
    _on_change(ROLLOUTS, _all_summaries, changes_in(lambda it: (it.spec, it.status.state))),
    *(
        _on_change(source, _all_summaries)
        for source in (CLUSTER_STATES, placements.DECISIONS, configs.TEMPLATES)
    ),
]


# addon-registration


def _addon_for_registration(addon: ManagedClusterAddOn) -> object:
    return (
        [(it.id, it.hash) for it in addon.config_references],
        (addon.configs, addon.supported_configs, addon.registrations),
        (addon.agent_namespace, addon.health_mode),
        find_condition(addon.conditions, status.CONDITION),
    )


def _registered(addons: Iterable[ManagedClusterAddOn], caches: Caches) -> Iterator[Key]:
    """These may be a whole fleet, so each template is looked at only once."""
    asked = set[object]()
    for addon in addons:
        if configs.has_template(addon):
            yield addon.key
        if (identity := (addon.name, id(addon.config_references))) not in asked:
            asked.add(identity)
            if may_concern(addon, caches):
                yield FleetKey.BINDINGS.of(addon.name)


def _to_register(keys: Keys) -> Keys:
    return lambda changed, caches: _registered(_addons(keys(changed, caches), caches), caches)


def _owner_of_binding(binding: OwnedRoleBinding, caches: Caches) -> list[Key]:
    owner = bindings.owner_of(binding)
    return [Key(binding.namespace, owner.name)] if owner else []


def _fleet_of_binding(binding: OwnedRoleBinding, caches: Caches) -> list[Key]:
    addon = binding.labels[ADDON_NAME_LABEL]
    return [FleetKey.BINDINGS.of(addon)] if addon and not bindings.owner_of(binding) else []


def _cma_for_registration(cma: ClusterManagementAddOn) -> object:
    return bindings.binds_fleet_group(cma), cma.default_configs, cma.placements


_REGISTRATION = [
    Watch(
        ADDONS,
        lambda addon, caches: _registered([addon], caches),
        changes_in(_addon_for_registration),
    ),
    *(_on_change(source, _to_register(_users_of)) for source in configs.HASHED.values()),
    _on_change(SNAPSHOTS, _to_register(_users_of_snapshot)),
    _on_change(CMAS, _to_register(instances_of), changes_in(_cma_for_registration)),
    _on_change(CLUSTER_STATES, _to_register(_on_cluster), changes_in(lambda _: None)),
    # A new binding may be ahead of the admission that it is for, so it wakes nothing.
    _on_change(bindings.BINDINGS, _owner_of_binding, lambda old, _: old is not None),
    Watch(bindings.BINDINGS, _fleet_of_binding),
]


# addon-template


def _is_deployed(addon: ManagedClusterAddOn) -> bool:
    """After a restore, an MCA can have the hook's finalizer and no references."""
    return configs.has_template(addon) or PRE_DELETE in addon.finalizers


def _to_deploy(keys: Keys) -> Keys:
    return lambda changed, caches: [
        it.key for it in _addons(keys(changed, caches), caches) if _is_deployed(it)
    ]


def _addon_for_template(addon: ManagedClusterAddOn) -> object:
    read = (MANIFEST_APPLIED, AVAILABLE, HOOK_COMPLETED, status.CONDITION)
    return (
        (addon.deleting, addon.finalizers, addon.configs, addon.hosting_cluster),
        [(it.kind, it.desired) for it in addon.config_references],
        [it for it in addon.conditions if it.type in read],
    )


def _cluster_for_template(cluster: ManagedClusterState) -> object:
    return (
        cluster.deleting,
        cluster.image_registries,
        cluster.available == "Unknown",
        cluster.offline,
    )


def _cma_for_template(cma: ClusterManagementAddOn) -> object:
    return configs.default_template(cma), configs.overrides_template(cma)


def _cma_for_definition(cma: ClusterManagementAddOn) -> object:
    brake = approval_on(cma), carried(cma, EMPTYING.ledger), cma.paused
    return cma.default_configs, cma.placements, cma.annotations.get(LIFECYCLE), brake


def _rendered_with(template: AddOnTemplate, caches: Caches) -> list[Key]:
    """A default template's manifestConfigs reach the clusters that use another, too."""
    cmas = caches.cached(CMAS).all().readable
    lending = [it for it in cmas if configs.default_template(it) == template.name]
    users = _users_of(template, caches)
    return [
        *users,
        *{FleetKey.DEFINITION.of(key.name) for key in users},  # for the brake
        *(key for cma in lending for key in instances_of(cma, caches)),
    ]


def _default_template_changes(old: AddOnRollout | None, new: AddOnRollout | None) -> bool:
    before, after = (
        {it.number: it.default_template for it in (side.spec.revisions if side else ())}
        for side in (old, new)
    )
    return any(before[number] != after[number] for number in before.keys() & after.keys())


_TEMPLATE = [
    Watch(
        ADDONS,
        lambda addon, caches: [addon.key] * _is_deployed(addon),
        changes_in(_addon_for_template),
    ),
    _on_change(works.WORKS, _to_deploy(works.addon_of)),
    _on_change(configs.TEMPLATES, _rendered_with, _hash_changes),
    _on_change(configs.DEPLOYMENT_CONFIGS, _users_of, _hash_changes),
    _on_change(SNAPSHOTS, _users_of_snapshot),
    _on_change(ROLLOUTS, _to_deploy(instances_of), _default_template_changes),
    _on_change(CLUSTER_STATES, _to_deploy(_on_cluster), changes_in(_cluster_for_template)),
    _on_change(CMAS, _to_deploy(instances_of), changes_in(_cma_for_template)),
    Watch(
        CMAS,
        lambda cma, caches: [cma.key] * configs.is_template_addon(cma),
        changes_in(_cma_for_definition),
    ),
    EMPTYING.ledger_watch(),
    _on_change(placements.DECISIONS, no_keys),  # to tell which clusters wait for an empty template
]

BY_STEP: dict[str, list[Watch[Any]]] = {
    ROLLOUT: _ROLLOUT,
    REGISTRATION: _REGISTRATION,
    TEMPLATE: _TEMPLATE,
}
FOR_ANY_STEP = [_on_change(it, no_keys) for it in (ROLLOUTS, RELEASE, works.WORKS)]
