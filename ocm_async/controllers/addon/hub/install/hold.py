"""An add-on's hold, as its objects show it. Reports read it without running the controller."""

from collections.abc import Sequence
from typing import NamedTuple

from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.controllers.addon.hub.placements import installs
from ocm_async.runtime import APPROVAL, stored_hold


class HeldUninstall(NamedTuple):
    clusters: list[str]
    command: str  # that approves it


def held_uninstall(
    cma: ClusterManagementAddOn, addons: Sequence[ManagedClusterAddOn]
) -> HeldUninstall | None:
    """`addons` must be all of its instances, since any may carry the ledger.

    Raises `Terminal` if that is damaged.
    """
    if not installs(cma) or not (hold := stored_hold(addons, approval_on(cma), cma)):
        return None
    clusters = [key.namespace for key in hold.members]
    return HeldUninstall(clusters, approval_command(cma.name, hold.code))


def approval_on(cma: ClusterManagementAddOn) -> str:
    return cma.annotations.get(APPROVAL, "")


def approval_command(addon: str, code: str) -> str:
    return f"kubectl annotate clustermanagementaddon {addon} {APPROVAL}={code} --overwrite"
