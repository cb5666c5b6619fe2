"""Deploy template add-ons: render an AddOnTemplate into ManifestWorks, and report on them.

The rollout tells each ManagedClusterAddOn which template and config it is to have. `render` turns
those into manifests, `split` shares them among works, and `changes` compares these with the stored
works by their digests. All of that is pure, and gives the very manifests that OCM's manager writes,
so that a handover restarts no agent. `reconcile` then acts: it has `deploy` write the works and
`hooks` run the pre-delete hooks, and ends with one edit of the status, from `conditions`.
`orphans` and `emptying` keep a change from deleting what nobody asked to have deleted.

A key with a namespace is an add-on on a cluster. One without is the add-on's definition.
"""

from functools import partial

from ocm_async.addons.controllers.cluster.hooks import HOOK_COMPLETED
from ocm_async.addons.controllers.cluster.reconcile import reconcile
from ocm_async.addons.hub.configs import (
    ADDONS_BY_CONFIG,
    DEPLOYMENT_CONFIGS,
    TEMPLATES,
    addons_using,
    is_template_addon,
)
from ocm_async.addons.hub.placements import DECISIONS
from ocm_async.addons.hub.preview import Preview, preview
from ocm_async.addons.hub.removals import EMPTYING, approval_on
from ocm_async.addons.hub.sources import (
    ADDONS,
    CLUSTER_PAUSES,
    CLUSTER_STATES,
    CMAS,
    UPSTREAM,
    addon_on_cluster,
)
from ocm_async.addons.hub.works import MANIFEST_APPLIED, WORKS, addon_of
from ocm_async.addons.render.works import (
    default_template,
    has_template,
    overrides_template,
    why_not_yet,
)
from ocm_async.apis.addon import LIFECYCLE, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedClusterState
from ocm_async.apis.work import ManifestWork
from ocm_async.brake import HELD_UNINSTALLS, RemovalSettings, carried
from ocm_async.runtime import (
    Caches,
    Controller,
    Listing,
    Ref,
    Subject,
    Watch,
    changes_in,
    may,
    no_keys,
)

__all__ = ["Preview", "controller", "preview"]

_OUR_CONDITIONS = (MANIFEST_APPLIED, "Available", HOOK_COMPLETED)


def controller(removals: RemovalSettings | None = None) -> Controller:
    return Controller(
        name="addon-template",
        primary=Watch(
            ADDONS,
            lambda addon, caches: [addon.key] if has_template(addon) else [],
            changes_in(_addon_view),
            urgent=lambda addon: addon.deleting,
        ),
        watches=[
            Watch(WORKS, _owner_of, changes_only=True),
            Watch(TEMPLATES, _rendered_with, changes_in(lambda it: it.hash), changes_only=True),
            Watch(
                DEPLOYMENT_CONFIGS, addons_using, changes_in(lambda it: it.hash), changes_only=True
            ),
            Watch(CLUSTER_STATES, _on_cluster, changes_in(_cluster_view), changes_only=True),
            Watch(CMAS, _instances, changes_in(_definition_view), changes_only=True),
            Watch(
                CMAS,
                lambda cma, caches: [cma.key] if is_template_addon(cma) else [],
                changes_in(_own_view),
            ),
            EMPTYING.ledger_watch(),
            Watch(DECISIONS, no_keys),  # to tell which clusters wait for an empty template
            CLUSTER_PAUSES,
        ],
        indexes=[ADDONS_BY_CONFIG],
        reconcile=partial(reconcile, removals or RemovalSettings()),
        subject=_subject,
        single_pass=True,
        stands_by_for=UPSTREAM,
        metrics=[HELD_UNINSTALLS],
        needs=[
            may(WORKS, "create", "patch", "delete"),
            # The hub's webhook can demand this of whoever writes a work that names no executor.
            may(WORKS.kind, "execute-as", name="system:serviceaccount::klusterlet-work-sa"),
            may(ADDONS, "patch"),
            may(ADDONS, "patch", subresource="status"),
            may(ADDONS, "update", subresource="finalizers"),  # for blockOwnerDeletion
            may(CMAS, "patch"),
        ],
    )


def _subject(key: Key) -> Subject:
    return addon_on_cluster(key) if key.namespace else Subject(Ref(CMAS, key), addon=key.name)


def _addon_view(addon: ManagedClusterAddOn) -> object:
    return (
        (addon.deleting, addon.finalizers, addon.configs, addon.hosting_cluster),
        [(it.kind, it.desired) for it in addon.config_references],
        [it for it in addon.conditions if it.type in _OUR_CONDITIONS],
        why_not_yet(addon),
    )


def _cluster_view(cluster: ManagedClusterState) -> object:
    return (
        cluster.deleting,
        cluster.image_registries,
        cluster.available == "Unknown",
        cluster.offline,
    )


def _definition_view(cma: ClusterManagementAddOn) -> object:
    return cma.gated, default_template(cma), overrides_template(cma)


def _own_view(cma: ClusterManagementAddOn) -> object:
    brake = approval_on(cma), carried(cma, EMPTYING.ledger), cma.paused
    return cma.default_configs, cma.placements, cma.annotations.get(LIFECYCLE), brake


def _owner_of(work: ManifestWork, caches: Caches) -> list[Key]:
    found = (caches.cached(ADDONS).get(key) for key in addon_of(work))
    return [addon.key for addon in found if addon and has_template(addon)]


def _rendered_with(template: AddOnTemplate, caches: Caches) -> list[Key]:
    """A default template's manifestConfigs reach the clusters that use another, too."""
    cmas = [
        it for it in caches.cached(CMAS).all().readable if default_template(it) == template.name
    ]
    return [
        *(users := addons_using(template, caches)),
        *{Key("", key.name) for key in users},  # for the brake, which no waiting cluster would wake
        *(key for it in cmas for key in _instances(it, caches)),
    ]


def _on_cluster(cluster: ManagedClusterState, caches: Caches) -> list[Key]:
    return _with_templates(caches.cached(ADDONS).in_namespace(cluster.name))


def _instances(cma: ClusterManagementAddOn, caches: Caches) -> list[Key]:
    return _with_templates(caches.cached(ADDONS).named(cma.name))


def _with_templates(addons: Listing[ManagedClusterAddOn]) -> list[Key]:
    return [addon.key for addon in addons.readable if has_template(addon)]
