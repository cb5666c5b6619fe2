"""The template add-ons of the benchmarks, and how to tell where each stands."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from benchmarks.hub import ADDONS_PER_CLUSTER, Arrivals, watching
from benchmarks.subject import OURS, Subject
from ocm_async.kube.resource import Json
from ocm_async.sandbox import rollouts
from ocm_async.sandbox.admin import Admin, condition
from ocm_async.sandbox.rollouts import config, placed

MCA, WORK = "ManagedClusterAddOn", "ManifestWork"
EVERYWHERE, ROLE = "default/all", "agent"
ADDONS = [f"addon-{number}" for number in range(ADDONS_PER_CLUSTER)]
FIRST, SECOND = VERSIONS = ("v1", "v2")
MANAGER = Subject(OURS.name, f"{OURS.command} --controllers=addon-manager")

_CLUSTERS_PER_DECISION = 100


async def choose(hub: Admin, placement: str, clusters: Sequence[str]) -> None:
    firsts = range(0, len(clusters), _CLUSTERS_PER_DECISION)
    groups = {f"g{first}": clusters[first:][:_CLUSTERS_PER_DECISION] for first in firsts}
    await rollouts.schedule(hub, placement, groups)


async def add_templates(hub: Admin, addon: str, scale: int = 1) -> None:
    """`scale` makes them that many times as large, with settings in the agent's environment."""
    for version in VERSIONS:
        spec = rollouts.template(addon, f"agent:{version}", ROLE)
        pod = spec["agentSpec"]["workload"]["manifests"][-1]["spec"]["template"]["spec"]
        size, settings = len(str(spec)) * scale, pod["containers"][0].setdefault("env", [])
        while scale > 1 and len(str(spec)) < size:
            settings.append({"name": f"SETTING_{len(settings)}", "value": f"{addon}/{version}"})
        await hub.create("AddOnTemplate", f"{addon}-{version}", spec=spec)


async def want(
    hub: Admin, addons: Sequence[str], version: str, placement: str = EVERYWHERE, **strategy: Any
) -> None:
    for addon in addons:
        entry = placed(placement, config("addontemplates", f"{addon}-{version}"), **strategy)
        await rollouts.define(hub, addon, [config("addontemplates")], entry)


def version_of(addon: Json, field: str) -> str:
    references = addon.get("status", {}).get("configReferences") or [{}]
    return str(references[0].get(field, {}).get("name", "")).rpartition("-")[2]


def completions(hub: Admin, version: str) -> AbstractAsyncContextManager[Arrivals]:
    def is_complete(addon: Json) -> bool:
        available = condition(addon, "Available").get("status") == "True"
        return available and version_of(addon, "lastAppliedConfig") == version

    return watching(hub, MCA, is_complete)


def is_answered(work: Json) -> bool:
    generation: int = work["metadata"]["generation"]
    return bool(condition(work, "Available").get("observedGeneration") == generation)


def work_of(ref: str) -> str:
    return f"{ref.replace('/', '/addon-')}-deploy-0"
