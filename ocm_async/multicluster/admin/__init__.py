"""On the admin cluster: carry each source to the clusters that it is placed on, and back off them.

A source's key (`fan_out`) writes its Deliveries, and gathers their answers into its status.
`deliveries` has the pure decisions for that. One more key (`withdrawals`) runs the brake for all
sources of a kind. `heartbeats` is a controller of its own, which notices a silent agent.
"""

from functools import partial

from ocm_async.apis.base.record import Key, Object
from ocm_async.apis.core import Namespace
from ocm_async.apis.delivery import Delivery
from ocm_async.apis.multicluster import Wrapper
from ocm_async.apis.rbac import ClusterRoleBinding, RoleBinding
from ocm_async.brake import HELD_UNINSTALLS, RemovalSettings
from ocm_async.multicluster.admin import fan_out, withdrawals
from ocm_async.multicluster.admin.withdrawals import ANCHOR
from ocm_async.multicluster.identity import name_sources
from ocm_async.multicluster.marks import WHOLE_CLUSTER
from ocm_async.multicluster.members import MEMBERS, NAME_ANNOTATION
from ocm_async.multicluster.payloads import all_deliveries, local_wrappers
from ocm_async.multicluster.settings import Settings
from ocm_async.runtime import Caches, Context, Controller, Ref, Subject, Watch, may


def controller(
    name: str, kind: type[Wrapper], settings: Settings, removals: RemovalSettings
) -> Controller:
    sources, deliveries = local_wrappers(kind), all_deliveries(kind)

    async def reconcile(ctx: Context) -> None:
        if ctx.key == WHOLE_CLUSTER:
            await withdrawals.reconcile(kind, removals, ctx)
        else:
            await fan_out.reconcile(kind, settings, ctx)

    def concerned(namespace: Namespace, caches: Caches) -> list[Key]:
        cluster = namespace.annotations.get(NAME_ANNOTATION)
        placed = caches.cached(sources).lookup(_by_cluster, cluster).readable
        delivered = caches.cached(deliveries).in_namespace(namespace.name).readable
        return [*(it.key for it in placed), *(it.source.key for it in delivered)]

    def every_source(changed: Object, caches: Caches) -> list[Key]:
        return [source.key for source in caches.cached(sources).entries()]

    return Controller(
        name=name,
        primary=Watch(sources),
        watches=[
            Watch(deliveries, _source_of),
            Watch(MEMBERS, concerned, changes_only=True),
            Watch(ANCHOR),
            *(Watch(it, every_source, changes_only=True) for it in name_sources(settings)),
        ],
        indexes=[(sources, _by_cluster)],
        reconcile=reconcile,
        background=partial(withdrawals.note_deletions, kind),
        subject=lambda key: Subject(Ref(ANCHOR if key == WHOLE_CLUSTER else sources, key)),
        single_pass=True,
        metrics=[HELD_UNINSTALLS],
        needs=[
            may(deliveries, "create", "patch", "delete"),
            may(kind, "patch", subresource="status"),
            may(ANCHOR, "patch"),
            # For `ocm-async check`, which looks for bindings that give agents too much.
            *(may(it, "list", optional=True) for it in (RoleBinding, ClusterRoleBinding)),
        ],
    )


def _by_cluster(source: Wrapper) -> list[str]:
    return [placed.name for placed in source.placement]


def _source_of(delivery: Delivery, caches: Caches) -> list[Key]:
    return [delivery.source.key]
