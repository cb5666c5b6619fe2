"""Play the parts of an add-on's author and of OCM's placement scheduler."""

from collections.abc import Iterable
from typing import Any

from ocm_async.apis.cluster import GROUP_INDEX_LABEL, PLACEMENT_LABEL
from ocm_async.kube.resource import Json
from ocm_async.sandbox.admin import Admin
from ocm_async.sandbox.waiting import eventually


def strategy(*placements: str) -> Json:
    """The spec of an add-on that follows these "namespace/name" Placements, or is Manual."""
    refs = [dict(zip(("namespace", "name"), ref.split("/", 1), strict=True)) for ref in placements]
    return {"installStrategy": {"type": "Placements" if refs else "Manual", "placements": refs}}


async def define_addon(hub: Admin, name: str, *placements: str, **metadata: Any) -> Json:
    return await hub.create("ClusterManagementAddOn", name, spec=strategy(*placements), **metadata)


async def add_placement(hub: Admin, ref: str, clusters: Iterable[str] = ()) -> None:
    await hub.create("Placement", ref, spec={})
    await decide(hub, ref, clusters)


async def decide(hub: Admin, placement: str, clusters: Iterable[str], part: int = 1) -> None:
    """Make one of the Placement's decisions name exactly these clusters."""
    ref = f"{placement}-decision-{part}"
    if await hub.get("PlacementDecision", ref) is None:
        labels = {PLACEMENT_LABEL: placement.partition("/")[2], GROUP_INDEX_LABEL: "0"}
        await hub.create("PlacementDecision", ref, labels=labels)
    decisions = [{"clusterName": name, "reason": ""} for name in clusters]
    await hub.patch_status("PlacementDecision", ref, {"decisions": decisions})


async def clusters_with(hub: Admin, addon: str) -> list[str]:
    found = [each["metadata"] for each in await hub.all("ManagedClusterAddOn")]
    return sorted(each["namespace"] for each in found if each["name"] == addon)


async def until_installed(hub: Admin, addon: str, clusters: Iterable[str]) -> None:
    """Wait until the add-on is on these clusters and no others."""
    expected = sorted(clusters)

    async def there() -> bool:
        return await clusters_with(hub, addon) == expected

    await eventually(there, f"{addon} to be on {expected}")
