"""No accident takes a cluster from a later placement's template to an earlier one's."""

import pytest

from ocm_async.apis.meta import timestamp
from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.rollouts import config, placed
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.addon.helpers import until_events
from tests.envtest.addon.test_accidents import AVAILABLE, CLUSTER, set_available
from tests.envtest.template.deploying import WORK, names, stated
from tests.unit.template.samples import config_map, manifest, template_spec

DEPLOY = "c0/addon-logs-deploy-0"
TEMPLATES = {
    "base": [config_map()],
    "next": [config_map(version="2")],
    "big": [config_map(), manifest("PersistentVolumeClaim", "data")],
    "off": [],
}


async def want(hub, first, second, **options):
    await rollouts.define(
        hub,
        "logs",
        [config("addontemplates")],
        placed("default/all", config("addontemplates", first), **options),
        placed("default/some", config("addontemplates", second)),
    )


@pytest.fixture
def deployed(hub, lab):
    async def deployed(second, count=1):
        clusters = [f"c{number}" for number in range(count)]
        for cluster in clusters:
            await fleet.add_cluster(hub, cluster)
        for name, manifests in TEMPLATES.items():
            await hub.create(
                "AddOnTemplate", name, spec=template_spec(*manifests, addonName="logs")
            )
        await rollouts.schedule(hub, "default/all", {"": clusters})
        await rollouts.schedule(hub, "default/some", {"": ["c0"]})
        await want(hub, "base", second)
        operator = await lab.start(hub, "--controllers=addon-manager", "--uninstall-delay=0.01")
        async with work_agent(hub):
            await hub.until(WORK, f"{clusters[-1]}/addon-logs-deploy-0", lambda it: it["status"])
            await operator.idle()
        return operator

    return deployed


async def test_an_outage_does_not_until_the_cluster_has_been_back_for_a_while(hub, deployed):
    operator = await deployed("big")
    await set_available(hub, "c0", "Unknown")
    await operator.idle()

    await rollouts.schedule(hub, "default/some", {"": []})

    await operator.idle()
    assert "data" in names(await hub.get(WORK, DEPLOY))
    back = stated(AVAILABLE, "True") | {"lastTransitionTime": (since := timestamp())}
    await hub.patch_status(CLUSTER, "c0", {"conditions": [back]})
    await hub.until(WORK, DEPLOY, lambda it: "data" not in names(it))
    assert timestamp() > since


async def test_a_deleted_binding_does_not(hub, deployed):
    operator = await deployed("big")
    unbound = stated("PlacementSatisfied", "False") | {"reason": "NoIntersection"}
    await hub.patch_status(
        "Placement",
        "default/some",
        {"numberOfSelectedClusters": 1, "conditions": [stated("PlacementSatisfied", "True")]},
    )
    await operator.idle()

    await rollouts.schedule(hub, "default/some", {"": []})
    await hub.patch_status(
        "Placement", "default/some", {"numberOfSelectedClusters": 0, "conditions": [unbound]}
    )

    assert "bound to no cluster set" in (await until_events(hub, "RolloutFrozen"))[0]["message"]
    await operator.idle()
    assert "data" in names(await hub.get(WORK, DEPLOY))


async def test_an_empty_template_in_one_placement_holds_no_rollout_in_another(hub, lab, deployed):
    operator = await deployed("off", count=6)
    await want(hub, "next", "off", kind="Progressive", maxConcurrency=1)
    await operator.idle()
    await operator.stop()

    operator = await lab.start(hub, "--controllers=addon-manager", "--dry-run")

    assert operator.metric("ocm_async_rollout_clusters", phase="waiting") >= 3
    assert operator.metric("ocm_async_held_uninstalls") == 0
