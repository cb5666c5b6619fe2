"""The template add-on `logs` on three clusters, with every controller of the manager at work."""

from contextlib import AsyncExitStack

from ocm_async.apis.addon import ON_FAILURE
from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.rollouts import CMA, config, placed
from ocm_async.sandbox.waiting import eventually
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.harness.command import ocm_async
from tests.envtest.rollout.world import PLACEMENT

CLUSTERS = ["c1", "c2", "c3"]
ROLLOUT, SNAPSHOT, TEMPLATE, WORK = "AddOnRollout", "AddOnSnapshot", "AddOnTemplate", "ManifestWork"
UNDO = {ON_FAILURE: "rollback"}
ONE_BY_ONE = {"kind": "Progressive", "maxConcurrency": 1}
HASTY = ONE_BY_ONE | {"progressDeadline": "2s"}


def spec(tag, *more, **fields):
    found = rollouts.template("logs", f"logs:{tag}", "logs") | fields
    found["agentSpec"]["workload"]["manifests"] += more
    return found


class Managed:
    def __init__(self, hub, lab):
        self.hub, self.lab, self.operator = hub, lab, None

    async def on_v1(self, first=None, *configs, groups=None, flags=()):
        for cluster in CLUSTERS:
            await fleet.add_cluster(self.hub, cluster)
        await rollouts.add_hub_role(self.hub, "logs")
        await self.hub.create(TEMPLATE, "v1", spec=first or spec("1"))
        await rollouts.schedule(self.hub, PLACEMENT, groups or {"": CLUSTERS})
        await self.want("v1", *configs)
        self.agent = await self.lab.stack.enter_async_context(AsyncExitStack())
        await self.agent.enter_async_context(work_agent(self.hub))
        await self.start(*flags)
        await self.until("complete")
        return self

    async def start(self, *flags, **options):
        self.operator = await self.lab.start(
            self.hub, "--controllers=addon-manager", *flags, **options
        )
        return self.operator

    async def want(self, name, *configs, annotations=None, **options):
        placement = placed(PLACEMENT, config("addontemplates", name), *configs, **options)
        defaults = [config("addontemplates"), config("addondeploymentconfigs")]
        await rollouts.define(self.hub, "logs", defaults, placement, annotations=annotations or {})

    async def push(self, tag, *more, **options):
        await self.hub.create(TEMPLATE, "v2", spec=spec(tag, *more))
        await self.want("v2", **options)

    async def until(self, state):
        """Wait until the record says so of the present spec, and return the record."""
        generation = (await self.hub.get(CMA, "logs"))["metadata"]["generation"]

        def holds(record):
            return (record["status"]["state"], record["status"]["addonGeneration"]) == (
                state,
                generation,
            )

        await self.operator.idle()
        record = await self.hub.until(ROLLOUT, "logs", holds)
        await self.operator.idle()
        return record

    async def tags(self):
        works = [it for it in await self.hub.all(WORK) if "deploy" in it["metadata"]["name"]]
        manifests = [it for work in works for it in work["spec"]["workload"]["manifests"]]
        pods = [it["spec"]["template"] for it in manifests if it["kind"] == "Deployment"]
        return [pod["spec"]["containers"][0]["image"].partition(":")[2] for pod in pods]

    async def until_tags(self, *tags):
        async def has_them():
            return await self.tags() == list(tags)

        await eventually(has_them, f"the works to have {tags}")

    def run(self, *arguments):
        return ocm_async(*arguments, f"--kubeconfig={self.hub.plane.kubeconfig}")

    async def status(self):
        return (await self.run("status", "logs", "-o", "json")).json()["addons"][0]
