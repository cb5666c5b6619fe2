"""The agent's deciding key: which of the copies that the admin cluster no longer places may go.

All copies of one kind are one group for the brake. It belongs to the whole cluster, so the
namespace kube-system stands for it: it gets the Events, and takes the approval.
"""

from collections.abc import Set
from functools import partial

from ocm_async.apis.base.record import Key
from ocm_async.apis.multicluster import Wrapper
from ocm_async.controllers.multicluster.agent.session import Session
from ocm_async.controllers.multicluster.marks import DECIDING, is_collectable, is_wanted
from ocm_async.controllers.multicluster.scope import NAMESPACES, Scope
from ocm_async.runtime import APPROVAL, Brake, Context, Group, RemovalSettings, Source, Survey


def approval_key(kind: type[Wrapper]) -> str:
    """One for each kind, since both are held when an admin cluster comes back empty."""
    return f"{APPROVAL}-{kind.child_kind.resource.plural}"


def approval_command(kind: type[Wrapper], code: str) -> str:
    return f"kubectl annotate namespace {DECIDING.name} {approval_key(kind)}={code} --overwrite"


async def reconcile(
    copies: Source[Wrapper],
    scope: Scope,
    session: Session,
    settings: RemovalSettings,
    ctx: Context,
) -> None:
    kind, namespaces = copies.kind, ctx.cached(NAMESPACES)
    synced = scope.selected(namespaces.all().readable)
    members = [
        copy
        for copy in ctx.cached(copies).all().readable
        if is_collectable(copy) and not copy.deleting and copy.namespace in synced
    ]
    brake, anchor = ctx.state(Brake), namespaces.get(DECIDING)
    unwanted, missing, unknown = set(), set(), set()
    for copy in members:
        originals = session.originals(copy.namespace)
        original = originals.store.entry(copy.key) if originals else None
        if originals is None:
            unknown.add(copy.key)
        elif original is None:
            missing.add(copy.key)
        elif not isinstance(original, Wrapper) or original.paused:
            unknown.add(copy.key)
        elif not is_wanted(original, session.name):
            unwanted.add(copy.key)
    session.deleted &= missing
    approval = anchor.annotations.get(approval_key(kind), "") if anchor else ""
    doubt = _doubt(missing - session.deleted, len(members) - len(unknown), session, settings)
    name = kind.resource.plural
    group = Group(
        name=name,
        source=copies,
        members=members,
        command=partial(approval_command, kind),
        holding=f"Holding the removal of {{held}} of this cluster's {{size}} {name}.",
        remedy="restore them on the admin cluster",
    )
    # The namespaces that have answered so far must not be taken for the whole.
    survey = Survey(unwanted | missing, approval, doubt, session.is_listing(), unknown)
    await brake.review(ctx, settings.when_asked_by_name(), group, survey)


def _doubt(unseen: Set[Key], known: int, session: Session, settings: RemovalSettings) -> str:
    """`unseen` are the copies whose originals are missing, but were not seen to be deleted."""
    if len(unseen) == known > 1:
        return "the admin cluster has none of them"
    if unseen and session.restored_within(settings.restore_window):
        return "others have come back to the admin cluster without their status"
    return ""
