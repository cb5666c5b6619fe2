"""Play OCM's placement scheduler, for Placements that select clusters by `matchLabels`.

One with an empty spec is left alone, so that its decisions can be made by hand.
"""

from contextlib import suppress

import anyio

from ocm_async.kube.errors import Failure
from ocm_async.kube.resource import Json
from ocm_async.sandbox.admin import Admin
from ocm_async.sandbox.rollouts import schedule

_PERIOD = 0.3  # seconds


def groups_for(spec: Json, clusters: list[Json]) -> dict[str, list[str]]:
    """Each cluster is in the first decision group that selects it, or else in the unnamed last."""
    predicates = [it.get("requiredClusterSelector", {}) for it in spec.get("predicates") or [{}]]
    named = spec.get("decisionStrategy", {}).get("groupStrategy", {}).get("decisionGroups", [])
    groups: dict[str, list[str]] = {it["groupName"]: [] for it in named} | {"": []}
    for metadata in (cluster["metadata"] for cluster in clusters):
        if any(_selects(predicate, metadata) for predicate in predicates):
            found = (
                it["groupName"] for it in named if _selects(it["groupClusterSelector"], metadata)
            )
            groups[next(found, "")].append(metadata["name"])
    return groups


async def run_scheduler(hub: Admin) -> None:
    decided: dict[str, object] = {}
    while True:
        with suppress(Failure):  # someone is editing; the next round sees the result
            clusters = await hub.all("ManagedCluster")
            for placement in await hub.all("Placement"):
                metadata, spec = placement["metadata"], placement.get("spec", {})
                groups = groups_for(spec, clusters)
                wanted = spec.get("predicates") or spec.get("decisionStrategy")
                if wanted and decided.get(metadata["uid"]) != groups:
                    await schedule(hub, f"{metadata['namespace']}/{metadata['name']}", groups)
                    decided[metadata["uid"]] = groups
        await anyio.sleep(_PERIOD)


def _selects(selector: Json, metadata: Json) -> bool:
    wanted = selector.get("labelSelector", {}).get("matchLabels", {})
    return bool(wanted.items() <= metadata.get("labels", {}).items())
