"""Play the work agent of every cluster: answer each ManifestWork as if its objects had been made.

No pods run. A workload counts as rolled out at once, unless one of its images ends in `:crash`.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio

from ocm_async.apis.meta import timestamp
from ocm_async.kube.errors import Conflict, Expired, NotFound, Unavailable
from ocm_async.kube.resource import Json, Selection
from ocm_async.sandbox.admin import Admin

_AT_A_TIME = 16
_WELL_KNOWN = {
    "Deployment": ("ReadyReplicas", "Replicas", "AvailableReplicas"),
    "DaemonSet": ("NumberReady", "DesiredNumberScheduled", "NumberAvailable"),
}
_TYPES = {bool: "Boolean", int: "Integer", str: "String"}


class WorkAgent:
    def __init__(self, hub: Admin, serves: Callable[[str], bool]) -> None:
        self._hub = hub
        self._serves = serves
        self._works: dict[str, Json] = {}  # those that await an answer
        self._queue: asyncio.Queue[str] = asyncio.Queue()

    async def follow(self) -> None:
        resource, client = await self._hub.resource("ManifestWork"), self._hub.client
        version = ""

        def on_event(event: str, body: Json, size: int) -> None:
            nonlocal version
            version = body["metadata"]["resourceVersion"]
            if event in ("ADDED", "MODIFIED"):
                self._consider(body)

        while True:
            with suppress(Expired, Unavailable):
                page = await client.list_page(resource, Selection(), paged=False)
                version = page.version
                for work in page.items:
                    self._consider(work)
                while True:
                    await client.watch(resource, Selection(), version, lambda: None, on_event)
            await anyio.sleep(0.1)

    async def answer(self) -> None:
        while True:
            ref = await self._queue.get()
            with suppress(Conflict, NotFound):  # a newer version is on its way, or none is left
                await report(self._hub, self._works.pop(ref))

    def _consider(self, work: Json) -> None:
        metadata, conditions = work["metadata"], work.get("status", {}).get("conditions", ())
        answered = {it.get("observedGeneration") for it in conditions} == {metadata["generation"]}
        if not answered and self._serves(metadata["namespace"]):
            if (ref := f"{metadata['namespace']}/{metadata['name']}") not in self._works:
                self._queue.put_nowait(ref)
            self._works[ref] = work


@asynccontextmanager
async def work_agent(
    hub: Admin, serves: Callable[[str], bool] = lambda cluster: True
) -> AsyncIterator[None]:
    agent = WorkAgent(hub, serves)
    tasks = [asyncio.create_task(it()) for it in (agent.follow, *[agent.answer] * _AT_A_TIME)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        with anyio.CancelScope(shield=True):
            ended = await asyncio.gather(*tasks, return_exceptions=True)
    for result in ended:
        if isinstance(result, Exception):
            raise result


async def report(hub: Admin, work: Json, failing: Collection[str] = ()) -> None:
    """Say that this very version of the work is available, and applied but for some kinds."""
    metadata = work["metadata"]

    def conditions_of(applied: bool) -> list[Json]:
        return [
            {"type": name, "status": str(status), "reason": name, "message": ""}
            | {"observedGeneration": metadata["generation"], "lastTransitionTime": timestamp()}
            for name, status in (("Applied", applied), ("Available", True))
        ]

    conditions = conditions_of(not failing)
    manifests = [
        each | {"conditions": conditions_of(False)}
        if each["resourceMeta"]["kind"] in failing
        else each
        for each in manifest_statuses(work["spec"], conditions_of(True), _as_running)
    ]
    status = {"conditions": conditions, "resourceStatus": {"manifests": manifests}}
    path = await hub.path("ManifestWork", f"{metadata['namespace']}/{metadata['name']}")
    guard = {"resourceVersion": metadata["resourceVersion"]}
    await hub.client.patch(f"{path}/status", {"metadata": guard, "status": status})


def manifest_statuses(
    spec: Json, conditions: list[Json], as_running: Callable[[Json], Json]
) -> Iterator[Json]:
    """`as_running` gives the object that the cluster holds for a manifest."""
    for ordinal, manifest in enumerate(spec.get("workload", {}).get("manifests") or ()):
        group, _, version = manifest["apiVersion"].rpartition("/")
        identifier = {
            "group": group,
            "resource": f"{manifest['kind'].lower()}s",
            "namespace": manifest["metadata"].get("namespace", ""),
            "name": manifest["metadata"]["name"],
        }
        rules = [
            rule
            for config in spec.get("manifestConfigs") or ()
            if {"group": "", "namespace": ""} | config["resourceIdentifier"] == identifier
            for rule in config.get("feedbackRules") or ()
        ]
        values = [
            {"name": name, "fieldValue": {"type": _TYPES[type(it)], _TYPES[type(it)].lower(): it}}
            for name, it in _feedback(as_running(manifest), rules)
            if it is not None
        ]
        yield {
            "resourceMeta": identifier
            | {"ordinal": ordinal, "version": version, "kind": manifest["kind"]},
            "statusFeedback": {"values": values},
            "conditions": conditions,
        }


def _feedback(running: Json, rules: list[Json]) -> Iterator[tuple[str, Any]]:
    for rule in rules:
        if rule["type"] == "JSONPaths":
            yield from ((it["name"], _at(running, it["path"])) for it in rule["jsonPaths"])
        elif running["kind"] in ("Job", "Pod"):
            complete = _at(running, '.status.conditions[?(@.type=="Complete")].status')
            yield (
                ("JobComplete", complete) if running["kind"] == "Job" else ("PodPhase", "Succeeded")
            )
        else:
            for name in _WELL_KNOWN.get(running["kind"], ()):
                yield name, running["status"].get(name[0].lower() + name[1:])


def _as_running(manifest: Json) -> Json:
    """The object as its cluster would hold it. One that crashes is stuck beside its old pods."""
    if manifest["kind"] == "Job":
        ended = {"type": "Failed" if ":crash" in str(manifest) else "Complete", "status": "True"}
        return manifest | {
            "metadata": manifest["metadata"] | {"generation": 1},
            "status": {"conditions": [ended]},
        }
    if manifest["kind"] not in ("Deployment", "DaemonSet", "StatefulSet"):
        return manifest
    spec = {"replicas": 1} | manifest["spec"]
    wanted, containers = spec["replicas"], spec["template"]["spec"]["containers"]
    stuck = any(it.get("image", "").endswith(":crash") for it in containers)
    counts = dict.fromkeys(("readyReplicas", "availableReplicas"), wanted)
    counts |= dict.fromkeys(("numberReady", "numberAvailable", "desiredNumberScheduled"), wanted)
    counts |= {"replicas": wanted + stuck, "updatedReplicas": 1 if stuck else wanted}
    counts |= {"updatedNumberScheduled": wanted - stuck, "observedGeneration": 1}
    revisions = {"currentRevision": "old" if stuck else "new", "updateRevision": "new"}
    return manifest | {
        "metadata": manifest["metadata"] | {"generation": 1},
        "spec": spec,
        "status": {name: count for name, count in counts.items() if count} | revisions,
    }


def _at(value: Any, path: str) -> Any:
    """Follow a JSON path. A backslash escapes a dot, and the only filter is a condition's type."""
    for step in re.split(r"(?<![\\@])\.", path)[1:]:
        name, _, wanted = step.removesuffix('")]').partition('[?(@.type=="')
        value = value.get(name.replace("\\.", ".")) if isinstance(value, dict) else None
        if wanted:
            value = next((it for it in value or () if it["type"] == wanted), None)
    return value if type(value) in _TYPES else None
