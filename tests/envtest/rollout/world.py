"""The add-on `logs`, with the test in the part of the controller that deploys it."""

import json

from ocm_async.apis.work import EXPOSURE
from ocm_async.sandbox import fleet, rollouts, work_agent
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.rollouts import CMA, config, progression

MCA, PLACEMENT = "ManagedClusterAddOn", "default/all"
ONLY = "--controllers=addon-rollout"
HASHES = "open-cluster-management.io/config-spec-hash"
NAME_LABEL = "open-cluster-management.io/addon-name"
LONG_AGO = "2020-01-01T00:00:00Z"
# It makes this a template add-on, whose configs the operator hashes.
TEMPLATES = config("addontemplates")
MANIFEST = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "logs"}}


def version(name):
    return config("addondeploymentconfigs", f"default/{name}")


def summary(done, total, timeouts=0, *, selected=None, complete=False):
    how = "completed with no errors," if complete else "progressing...,"
    counts = f"{done}/{total} {how} 0 failed {timeouts} timeout."
    return f"selected clusters {selected or total}. configured addons {counts}"


class World:
    def __init__(self, hub, lab):
        self.hub, self.lab, self.operator = hub, lab, None

    async def add(self, *clusters, **fields):
        for cluster in clusters:
            await fleet.add_cluster(self.hub, cluster)
            await self.hub.create(MCA, f"{cluster}/logs", **{"spec": {}} | fields)

    async def add_versions(self, *names):
        for name in names:
            spec = {"customizedVariables": [{"name": "VERSION", "value": name}]}
            await self.hub.create("AddOnDeploymentConfig", f"default/{name}", spec=spec)

    async def define(self, *placements, defaults=(), **metadata):
        await rollouts.define(self.hub, "logs", [TEMPLATES, *defaults], *placements, **metadata)
        await self.idle()

    async def start(self, *flags, **options):
        self.operator = await self.lab.start(self.hub, ONLY, *flags, **options)
        return self.operator

    async def restart(self):
        await self.operator.stop()
        return await self.start()

    async def idle(self):
        if self.operator and not self.operator.task.done():
            await self.operator.idle()

    async def on_v1(self, groups, **placement_spec):
        """Every cluster has completed v1, the operator runs, and v2 and v3 are there to follow."""
        clusters = [cluster for group in groups.values() for cluster in group]
        await self.add(*clusters)
        await self.add_versions("v1", "v2", "v3")
        await rollouts.schedule(self.hub, PLACEMENT, groups, **placement_spec)
        await self.define(rollouts.placed(PLACEMENT, version("v1")))
        await self.start()
        await self.deploy(*clusters)
        assert progression(await self.cma())["reason"] == "Completed"
        self.operator.proxy.requests.clear()

    async def change_to(self, name, kind="All", annotations=None, **options):
        placement = rollouts.placed(PLACEMENT, version(name), kind=kind, **options)
        await self.define(placement, annotations=annotations or {})

    async def deploy(self, *clusters, ready=True):
        """Write each cluster's work from its MCA's references, and have its agent report."""
        for cluster in clusters:
            if not condition(await self.addon(cluster), "ManifestApplied"):
                await self.set_condition(cluster, "ManifestApplied")
            await self.put_work(cluster, await self.hashes(cluster), ready=ready)
        await self.idle()

    async def hashes(self, cluster):
        return json.dumps(
            {
                "/".join(
                    (
                        f"{it['resource']}.{it.get('group', '')}".rstrip("."),
                        *(it["desiredConfig"].get(part, "") for part in ("namespace", "name")),
                    )
                ): it["desiredConfig"].get("specHash", "")
                for it in await self.references(cluster)
            }
        )

    async def put_work(
        self, namespace, hashes, name="addon-logs-deploy-0", ready=True, labels=None
    ):
        ref, marked = f"{namespace}/{name}", MANIFEST | {"spec": {"for": hashes}}
        spec, annotations = (
            {"workload": {"manifests": [marked]}},
            {HASHES: hashes} if hashes else {},
        )
        if await self.hub.get("ManifestWork", ref):
            patch = {"spec": spec, "metadata": {"annotations": annotations}}
            work = await self.hub.patch("ManifestWork", ref, patch)
        else:
            labels = {NAME_LABEL: "logs"} | (labels or {})
            work = await self.hub.create(
                "ManifestWork", ref, spec=spec, labels=labels, annotations=annotations
            )
        if ready:
            await work_agent.report(self.hub, work)

    async def set_condition(self, cluster, name, kind=MCA, **fields):
        """As another writer does, beside the conditions that are there."""
        await self.idle()
        ref = f"{cluster}/logs" if kind == MCA else cluster
        stored = await self.hub.get(kind, ref)
        new = {"type": name, "status": "True", "reason": "Test", "message": ""}
        new |= {"lastTransitionTime": LONG_AGO} | condition(stored, name) | fields
        others = [it for it in stored.get("status", {}).get("conditions", ()) if it["type"] != name]
        await self.hub.patch_status(kind, ref, {"conditions": [*others, new]})
        await self.idle()

    async def age(self, *clusters, name="Progressing"):
        """Let any deadline or soak run out."""
        for cluster in clusters:
            for work in await self.hub.all("ManifestWork", cluster):
                if exposure := work["metadata"].get("annotations", {}).get(EXPOSURE):
                    older = {EXPOSURE: json.dumps(json.loads(exposure) | {"at": LONG_AGO})}
                    await self.hub.annotate(
                        "ManifestWork", f"{cluster}/{work['metadata']['name']}", older
                    )
            await self.set_condition(cluster, name, lastTransitionTime=LONG_AGO)

    async def fail(self, *clusters):
        """Have them report that they are unavailable, and let their deadlines run out."""
        for cluster in clusters:
            await self.set_condition(cluster, "Available", status="False")
            await self.deploy(cluster)
            await self.age(cluster)

    async def addon(self, cluster):
        return await self.hub.get(MCA, f"{cluster}/logs")

    async def cma(self):
        return await self.hub.get(CMA, "logs")

    async def references(self, cluster):
        return (await self.addon(cluster)).get("status", {}).get("configReferences", [])

    async def names(self, cluster):
        return [it["desiredConfig"]["name"] for it in await self.references(cluster)]

    async def having(self, name):
        clusters = [it["metadata"]["namespace"] for it in await self.hub.all(MCA)]
        return [cluster for cluster in sorted(set(clusters)) if name in await self.names(cluster)]

    async def progress(self, cluster, name="Progressing"):
        found = condition(await self.addon(cluster), name)
        return tuple(found.get(field) for field in ("status", "reason", "message"))

    async def message(self, index=0):
        return progression(await self.cma(), index)["message"]
