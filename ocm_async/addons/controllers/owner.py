"""Make each ClusterManagementAddOn the controlling owner of its ManagedClusterAddOns.

Garbage collection rests on this, and so do tokens: addon-framework publishes no registration for
an add-on that lacks the reference.
"""

from dataclasses import replace

from ocm_async.addons.hub.sources import (
    ADDONS,
    CLUSTER_PAUSES,
    CMAS,
    UPSTREAM,
    addon_on_cluster,
    cma_of,
    instances_of,
)
from ocm_async.apis.addon import GROUP, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import OwnerReference, Owners
from ocm_async.runtime import Caches, Context, Controller, Edit, Terminal, Watch, changes_in, may

# Where the server enforces it, only those who may do this can set `blockOwnerDeletion`.
BLOCK_DELETION = may(CMAS, "update", subresource="finalizers")


def controlling_reference(cma: ClusterManagementAddOn, ctx: Context) -> OwnerReference:
    return replace(ctx.owner_reference(cma), controller=True, block_owner_deletion=True)


def with_owner(owners: Owners, wanted: OwnerReference) -> Owners:
    """Replace in place or append. Raises `Terminal` if the add-on has another controller."""
    identity = (GROUP, wanted.kind, wanted.name)
    ours = next((it for it in owners if (it.group, it.kind, it.name) == identity), None)
    # Upstream rewrites the API version to its own, so insisting on ours would never end.
    if ours and ours.uid == wanted.uid and ours.controller and ours.block_owner_deletion:
        return owners
    if rival := next((it for it in owners if it.controller and it is not ours), None):
        raise Terminal(
            f"{rival.kind} {rival.name} controls this add-on, so {wanted.kind} {wanted.name} "
            "cannot; remove that owner reference to hand it over"
        )
    return tuple(wanted if it is ours else it for it in owners) if ours else (*owners, wanted)


async def reconcile(ctx: Context) -> None:
    addon = ctx.cached(ADDONS).get(ctx.key)
    cma = ctx.cached(CMAS).get(Key("", ctx.key.name))
    if addon is None or cma is None or not cma.managed:
        ctx.note("the add-on has no managed ClusterManagementAddOn")
        return
    reference = controlling_reference(cma, ctx)

    def adopt(addon: ManagedClusterAddOn) -> ManagedClusterAddOn:
        return replace(addon, owners=with_owner(addon.owners, reference))

    if with_owner(addon.owners, reference) is addon.owners:
        ctx.note("its ClusterManagementAddOn owns it")
        return
    # A reference to an owner that has just gone gets the add-on garbage-collected, and under
    # orphan deletion our watch may show the stripped add-on before the dying owner.
    live = await ctx.read(ClusterManagementAddOn, cma.key)
    if live is None or live.uid != cma.uid or not live.managed:
        ctx.wait_for_watch("its ClusterManagementAddOn")
        return
    await ctx.converge(Edit(ADDONS, addon, adopt, f"belongs to ClusterManagementAddOn {cma.name}"))


def _if_managed(addon: ManagedClusterAddOn, caches: Caches) -> list[Key]:
    cma = cma_of(addon, caches)
    return [addon.key] if cma and cma.managed else []


def controller() -> Controller:
    return Controller(
        name="addon-owner",
        primary=Watch(
            ADDONS, _if_managed, changes_in(lambda addon: addon.owners), changes_only=True
        ),
        watches=[
            Watch(
                CMAS,
                lambda it, caches: instances_of(it, caches) if it.managed else [],
                changes_in(lambda cma: cma.managed),
            ),
            CLUSTER_PAUSES,
        ],
        reconcile=reconcile,
        subject=addon_on_cluster,
        warns_of=UPSTREAM,
        # Nothing is deleted, but that same server asks for `delete` to change an object's owners.
        needs=[BLOCK_DELETION, may(ADDONS, "patch", "delete")],
    )
