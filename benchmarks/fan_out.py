"""One kind of edit that must reach the whole fleet: an annotation, and the TLS profile."""

import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from benchmarks.hub import cluster_names, filling, for_each, restored, watching
from benchmarks.limit import bare_loop
from benchmarks.results import Result
from benchmarks.subject import OURS, Running, Subject
from ocm_async.apis.addon import GROUP
from ocm_async.kube.resource import Json
from ocm_async.runtime.settings import DEFAULT_NAMESPACE
from ocm_async.sandbox import fleet, placements
from ocm_async.sandbox.admin import Admin

ANNOTATION = "Annotation on every cluster, s"
TLS_PROFILE = "TLS profile in 1,000 namespaces, s"

_TIER = {"metadata": {"annotations": {f"{GROUP}/tier": "gold"}}}
_PROFILE = "ocm-tls-profile"
_NAMESPACES = [f"agents-{number}" for number in range(1000)]
_OLD, _NEW = ({"minTLSVersion": f"VersionTLS{version}"} for version in (12, 13))
_CLUSTERS_PER_DECISION = 100


async def prepare(clusters: int, crds: Path | None, saved: Path) -> None:
    names = cluster_names(clusters)
    async with filling(clusters, crds, saved) as hub:
        await placements.add_placement(hub, "default/all")
        for part, first in enumerate(range(0, clusters, _CLUSTERS_PER_DECISION), 1):
            await placements.decide(
                hub, "default/all", names[first:][:_CLUSTERS_PER_DECISION], part
            )
        await placements.define_addon(hub, "policy", "default/all")
        await for_each(names, lambda name: fleet.add_addon(hub, f"{name}/policy", driver=None))

        async def add_copy(namespace: str) -> None:
            await hub.create("Namespace", namespace, labels={f"{GROUP}/namespace": "true"})
            await hub.create("ConfigMap", f"{namespace}/{_PROFILE}", data=_OLD)

        await for_each(_NAMESPACES, add_copy)
        await hub.create("ConfigMap", f"{DEFAULT_NAMESPACE}/{_PROFILE}", data=_OLD)


async def measure_limit(clusters: int, saved: Path, result: Result) -> None:
    async with restored(saved) as hub, bare_loop(hub) as loop:

        async def annotate_both(name: str) -> None:
            await loop.patch("ManagedCluster", name, _TIER)
            await loop.patch("ManagedClusterAddOn", f"{name}/policy", _TIER)

        def edit_copy(namespace: str) -> Awaitable[None]:
            return loop.patch("ConfigMap", f"{namespace}/{_PROFILE}", {"data": _NEW})

        result.figures[ANNOTATION] = await _time_annotations(hub, clusters, annotate_both)
        result.figures[TLS_PROFILE] = await _time_profile(
            hub, lambda: for_each(_NAMESPACES, edit_copy)
        )


async def measure(subject: Subject, clusters: int, saved: Path, result: Result) -> None:
    async with restored(saved) as hub, bare_loop(hub) as loop:
        with Running(subject, hub.plane) as running:
            async with watching(hub, "ManagedClusterAddOn", _is_owned) as owned:
                await owned.until_count(clusters)
            await running.until_quiet()
            result.figures[ANNOTATION] = await _time_annotations(
                hub, clusters, lambda name: loop.patch("ManagedCluster", name, _TIER)
            )
            if subject is OURS:  # upstream copies the profile in another program
                result.figures[TLS_PROFILE] = await _time_profile(
                    hub,
                    lambda: loop.patch(
                        "ConfigMap", f"{DEFAULT_NAMESPACE}/{_PROFILE}", {"data": _NEW}
                    ),
                )


async def _time_annotations(
    hub: Admin, clusters: int, annotate: Callable[[str], Awaitable[None]]
) -> float:
    async with watching(hub, "ManagedClusterAddOn", _is_annotated) as annotated:
        started = time.monotonic()
        await for_each(cluster_names(clusters), annotate)
        finished = await annotated.until_count(clusters)
    return finished - started


async def _time_profile(hub: Admin, edit: Callable[[], Awaitable[None]]) -> float:
    async with watching(hub, "ConfigMap", _is_new_copy) as copies:
        started = time.monotonic()
        await edit()
        finished = await copies.until_count(len(_NAMESPACES))
    return finished - started


def _is_owned(addon: Json) -> bool:
    return "ownerReferences" in addon["metadata"]


def _is_annotated(addon: Json) -> bool:
    return f"{GROUP}/tier" in addon["metadata"].get("annotations", {})


def _is_new_copy(found: Json) -> bool:
    return found.get("data") == _NEW and found["metadata"]["namespace"] != DEFAULT_NAMESPACE
