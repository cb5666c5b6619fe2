"""The template add-on `logs`, deployed by the real controllers, which are then stopped."""

from ocm_async.sandbox import rollouts
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.rollouts import CMA, config, progression
from ocm_async.sandbox.waiting import eventually
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.registration.world import client
from tests.envtest.rollout.world import MCA, PLACEMENT, version
from tests.unit.template.samples import config_map, manifest, template_spec, workload

ONLINE = "ManagedClusterConditionAvailable"
TEMPLATE = config("addontemplates", "logs")
AGENTS = "open-cluster-management-agent-addon"  # where a config moves them by default
PASSWORD = "hunter2-hunter2"


def spec(image="agent:1", password=PASSWORD, *more):
    manifests = (
        workload(container={"image": image}),
        config_map(cluster="{{CLUSTER_NAME}}", version="{{VERSION}}"),
        manifest("Secret", "login", stringData={"password": password}),
        *more,
    )
    return template_spec(
        *map(placed_in_agents, manifests), addonName="logs", registration=[client()]
    )


def placed_in_agents(body):
    return body | {"metadata": body["metadata"] | {"namespace": AGENTS}}


async def deploy(world, groups, **metadata):
    hub, clusters = world.hub, [it for group in groups.values() for it in group]
    await hub.create("AddOnTemplate", "logs", spec=spec())
    await world.add_versions("v1", "v2")
    await world.add(*clusters)
    for cluster in clusters:
        await world.set_condition(cluster, ONLINE, "ManagedCluster")
    await rollouts.schedule(hub, PLACEMENT, groups)
    await define(world, "v1", **metadata)
    async with work_agent(hub):
        operator = await start(world)
        await hub.until(CMA, "logs", lambda it: progression(it)["reason"] == "Completed")
        await operator.idle()
        await operator.stop()


async def start(world):
    steps = "addon-rollout,addon-registration,addon-template,addon-csr"
    return await world.lab.start(world.hub, f"--controllers={steps}")


async def define(world, name, kind="All", annotations=None, placement=PLACEMENT, **options):
    placed = rollouts.placed(placement, version(name), kind=kind, **options)
    await rollouts.define(world.hub, "logs", [TEMPLATE], placed, annotations=annotations or {})


async def until_having(world, name, clusters):
    async def have_it():
        await world.idle()
        return await world.having(name) == clusters

    await eventually(have_it, f"just {clusters} to have {name}")


async def until_complete(world, clusters):
    for cluster in clusters:
        await world.hub.until(
            MCA, f"{cluster}/logs", lambda it: condition(it, "Progressing")["reason"] == "Completed"
        )
