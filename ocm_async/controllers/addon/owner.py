"""Make each ClusterManagementAddOn the controlling owner of its ManagedClusterAddOns.

Garbage collection rests on this, and so do tokens: addon-framework publishes no registration for
an add-on that lacks the reference.
"""

from dataclasses import replace

from ocm_async.apis.addon import GROUP, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.meta import OwnerReference, Owners
from ocm_async.apis.record import Key
from ocm_async.controllers.addon.sources import (
    ADDONS,
    CLUSTERS,
    DEFINITIONS,
    changes_in,
    definition_of,
    instances_of,
    wait_for_watch,
)
from ocm_async.runtime.context import Context
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.intents import Terminal, Update
from ocm_async.runtime.rights import may
from ocm_async.runtime.watches import Caches, Watch

# Where the server enforces it, only those who may do this can set `blockOwnerDeletion`.
BLOCK_DELETION = may(DEFINITIONS, "update", subresource="finalizers")


def reference_to(definition: ClusterManagementAddOn, api_version: str) -> OwnerReference:
    return OwnerReference(
        api_version=api_version,
        kind=definition.resource.kind,
        name=definition.name,
        uid=definition.uid,
        controller=True,
        block_owner_deletion=True,
    )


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
    definition = ctx.cached(DEFINITIONS).get(Key("", ctx.key.name))
    if addon is None or definition is None or not definition.managed:
        ctx.note("the add-on has no managed ClusterManagementAddOn")
        return
    api_version = ctx.resource(ClusterManagementAddOn).api_version
    owners = with_owner(addon.owners, reference_to(definition, api_version))
    if owners == addon.owners:
        ctx.note("its ClusterManagementAddOn owns it")
        return
    # A reference to an owner that has just gone gets the add-on garbage-collected, and under
    # orphan deletion our watch may show the stripped add-on before the dying owner.
    live = await ctx.read(ClusterManagementAddOn, definition.key)
    if live is None or live.uid != definition.uid or not live.managed:
        wait_for_watch(ctx, "its ClusterManagementAddOn")
        return
    reason = f"belongs to ClusterManagementAddOn {definition.name}"
    await ctx.converge(Update(ADDONS, addon, replace(addon, owners=owners), reason))


def _if_managed(addon: ManagedClusterAddOn, caches: Caches) -> list[Key]:
    definition = definition_of(addon, caches)
    return [addon.key] if definition and definition.managed else []


def controller() -> Controller:
    return Controller(
        name="addon-owner",
        primary=Watch(
            ADDONS, _if_managed, changes_in(lambda addon: addon.owners), changes_only=True
        ),
        watches=[
            Watch(
                DEFINITIONS,
                lambda it, caches: instances_of(it, caches) if it.managed else [],
                changes_in(lambda definition: definition.managed),
            )
        ],
        reconcile=reconcile,
        clusters=CLUSTERS,
        # Nothing is deleted, but that same server asks for `delete` to change an object's owners.
        needs=[BLOCK_DELETION, may(ADDONS, "patch", "delete")],
    )
