"""Give each MCA its configs, and take a change of them through the fleet in stages.

The controller has two kinds of key. The CMA's key (`progression`) works out each placement's `goal`
from the spec, and writes the CMA's status. Its state is the `fleet`: one state `machine` for each
placement, which says who is admitted. Each (cluster, add-on) key (`instance`) reports its `member`
to that machine and writes its own MCA's status, so one event costs the same at any fleet size.

`references` merges the layers of configs, `selection` reads the decision groups, `strategy` the
options, and `rollback` keeps the way back. All state is rebuilt from the objects in each term.
"""

from functools import partial
from typing import Any

from ocm_async.addons.controllers.cluster import admission as instance
from ocm_async.addons.controllers.cluster.admission import Prepare
from ocm_async.addons.controllers.fleet import status as progression
from ocm_async.addons.hub import configs, placements, works
from ocm_async.addons.hub.fleet import GAUGES, spec_of
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS, UPSTREAM, cma_of
from ocm_async.addons.model import outcome as member
from ocm_async.addons.model import record as rollback
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import ConfigId
from ocm_async.apis.addon_template import ConfigObject
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedClusterState
from ocm_async.apis.meta import find_condition
from ocm_async.runtime import Caches, Context, Controller, Ref, Subject, Watch, changes_in, may

NAME = "addon-rollout"


async def reconcile(prepare: Prepare | None, ctx: Context) -> None:
    await (instance.reconcile(prepare, ctx) if ctx.key.namespace else progression.reconcile(ctx))


def _subject(key: Key) -> Subject:
    """Pausing the CMA pauses its whole rollout."""
    cluster, addon = key
    cma = Ref(CMAS, Key("", addon))
    if not cluster:
        return Subject(cma, addon=addon)
    return Subject(Ref(ADDONS, key), (Ref(CLUSTER_STATES, Key("", cluster)), cma), cluster, addon)


def _read_of_cma(cma: ClusterManagementAddOn) -> object:
    """Not the counts in its conditions, which change all through a rollout."""
    entries = [
        (it.key, it.config_references, find_condition(it.conditions, rollback.ROLLED_BACK))
        for it in cma.progressions
    ]
    return spec_of(cma), cma.paused, cma.default_references, entries


def _read_of_addon(addon: ManagedClusterAddOn) -> object:
    """Not the generations of its configs, nor the wording of others' conditions."""
    ours = (works.CONFIGURED, works.PROGRESSING, member.RELAPSED.type)
    return (
        (addon.configs, addon.supported_configs, addon.hosting_cluster),
        (addon.paused, addon.deleting),
        [(it.kind, it.desired, it.applied) for it in addon.config_references],
        [
            it if it.type in ours else it.type
            for it in addon.conditions
            if it.type in ours or it.type.endswith(works.MANIFEST_APPLIED)
        ],
    )


def _if_managed(addon: ManagedClusterAddOn, caches: Caches) -> list[Key]:
    cma = cma_of(addon, caches)
    return [addon.key] if cma and cma.managed else []


def _if_gated(addon: ManagedClusterAddOn, caches: Caches) -> list[Key]:
    cma = cma_of(addon, caches)
    return [addon.key] if cma and cma.gated else []


def _addons_on(cluster: ManagedClusterState, caches: Caches) -> list[Key]:
    """Also those that are yet to be installed there, since a group may be waiting for one."""
    installed = caches.cached(ADDONS).in_namespace(cluster.name).readable
    return [
        *(addon.key for addon in installed),
        *placements.wanted_on(cluster, caches),
    ]


def _users_of(config: ConfigObject, caches: Caches) -> list[Key]:
    wanted = configs.id_of(config)
    cmas = caches.cached(CMAS).lookup(_named_by_cma, wanted).readable
    addons = caches.cached(ADDONS).lookup(_named_by_addon, wanted).readable
    return [*(cma.key for cma in cmas), *(addon.key for addon in addons)]


def _named_by_cma(cma: ClusterManagementAddOn) -> list[ConfigId]:
    named = [it.id for it in cma.default_configs]
    named += [config.id for placement in cma.placements for config in placement.configs]
    named += [config for entry in cma.progressions for config in rollback.known_good(entry) or ()]
    return [configs.comparable(config) for config in named]


def _named_by_addon(addon: ManagedClusterAddOn) -> list[ConfigId]:
    return [configs.comparable(config.id) for config in addon.configs]


def controller(prepare: Prepare | None = None) -> Controller:
    """`prepare` may add to an MCA's status at its admission, which saves a write of its own."""
    # The CMA's key visits the whole fleet, so no other watch need be walked at the start.
    watch = partial(Watch[Any], changes_only=True)
    return Controller(
        name=NAME,
        primary=Watch(CMAS, when=changes_in(_read_of_cma)),
        watches=[
            watch(ADDONS, _if_managed, changes_in(_read_of_addon)),
            watch(ADDONS, _if_gated, changes_in(works.availability)),
            watch(works.WORKS, works.addon_of, changes_in(works.read_for_progress)),
            watch(placements.PLACEMENTS, placements.users_of_placement),
            watch(placements.DECISIONS, placements.users_of_decision),
            watch(CLUSTER_STATES, _addons_on, changes_in(lambda it: (it.paused, it.offline))),
            *(
                watch(source, _users_of, changes_in(lambda config: config.hash))
                for source in configs.HASHED.values()
            ),
        ],
        indexes=[(ADDONS, _named_by_addon)],
        reconcile=partial(reconcile, prepare),
        subject=_subject,
        single_pass=True,
        stands_by_for=UPSTREAM,
        metrics=GAUGES,
        needs=[may(source, "patch", subresource="status") for source in (CMAS, ADDONS)],
    )
