"""The gate and rollback of a template add-on, with every controller of the manager at work."""

from ocm_async.apis.addon import GATE, ON_FAILURE
from ocm_async.sandbox import fleet, rollouts, work_agent
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.rollouts import CMA, config, placed, progression
from tests.envtest.rollout.world import MCA, PLACEMENT, World


async def want(hub, name, annotations=None, **options):
    placement = placed(PLACEMENT, config("addontemplates", name), **options)
    defaults = [config("addontemplates")]
    await rollouts.define(hub, "logs", defaults, placement, annotations=annotations or {})


async def until_reason(hub, reason):
    await hub.until(CMA, "logs", lambda cma: progression(cma)["reason"] == reason)


async def images(hub):
    manifests = [it["spec"]["workload"]["manifests"] for it in await hub.all("ManifestWork")]
    pods = [it["spec"]["template"] for each in manifests for it in each if "spec" in it]
    return [pod["spec"]["containers"][0]["image"] for pod in pods]


async def test_a_bad_version_that_comes_with_the_gate_is_rolled_back(hub, lab):
    for cluster in ("c1", "c2"):
        await fleet.add_cluster(hub, cluster)
    await rollouts.add_hub_role(hub, "logs")
    for name, image in (("v1", "logs:1"), ("v2", "logs:crash")):
        await hub.create("AddOnTemplate", name, spec=rollouts.template("logs", image, "logs"))
    await rollouts.schedule(hub, PLACEMENT, {"": ["c1", "c2"]})
    await want(hub, "v1")
    world = World(hub, lab)
    world.operator = await lab.start(hub, "--controllers=addon-manager")
    async with work_agent.work_agent(hub):
        await until_reason(hub, "Completed")

    safe = {GATE: "healthy", ON_FAILURE: "rollback"}
    await want(hub, "v2", safe, kind="Progressive", maxConcurrency=1)
    async with work_agent.work_agent(hub):
        stuck = await hub.until(
            MCA, "c1/logs", lambda it: "old replica" in str(condition(it, "Progressing"))
        )
        assert condition(stuck, "Available")["status"] == "True"
        assert await images(hub) == ["logs:crash", "logs:1"]

        await world.age("c1")
        await until_reason(hub, "RolledBack")

    assert await images(hub) == ["logs:1", "logs:1"]


async def test_a_config_that_nobody_hashes_does_not_keep_it_from_completing(hub, lab):
    for cluster in ("c1", "c2"):
        await fleet.add_cluster(hub, cluster)
    await rollouts.add_hub_role(hub, "logs")
    await rollouts.schedule(hub, PLACEMENT, {"": ["c1", "c2"]})
    defaults = [config("addontemplates"), config("configmaps", "default/settings", group="")]
    await lab.start(hub, "--controllers=addon-manager")

    async with work_agent.work_agent(hub):
        for name in ("v1", "v2"):
            await hub.create("AddOnTemplate", name, spec=rollouts.template("logs", name, "logs"))
            template = config("addontemplates", name)
            placement = placed(PLACEMENT, template, kind="Progressive", maxConcurrency=1)
            await rollouts.define(hub, "logs", defaults, placement)
            await hub.until(MCA, "c2/logs", lambda it, name=name: f"'{name}'" in str(it["status"]))
            await until_reason(hub, "Completed")
            assert await images(hub) == [name, name]
