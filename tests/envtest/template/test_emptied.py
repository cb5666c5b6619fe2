"""A template that loses all its manifests is held like an uninstall."""

import pytest

from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.rollouts import config, placed
from ocm_async.sandbox.waiting import eventually
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.addon.helpers import until_events
from tests.envtest.addon.test_accidents import command, names, set_available
from tests.envtest.addon.test_mass_uninstall import approve, commands, until_held
from tests.envtest.rollout.test_templates import until_reason
from tests.unit.template.samples import PRE_DELETE, config_map, hook, template_spec

FLAGS = ("--controllers=addon-manager", "--uninstall-delay=0.01")
FULL = template_spec(config_map(), hook(), addonName="logs")
EMPTY = template_spec(addonName="logs")


async def want(hub, template, **options):
    placement = placed("default/all", config("addontemplates", template), **options)
    await rollouts.define(hub, "logs", [config("addontemplates")], placement)


@pytest.fixture
def deployed(hub, lab):
    async def deployed(count, *flags):
        for cluster in names(count):
            await fleet.add_cluster(hub, cluster)
        await hub.create("AddOnTemplate", "v1", spec=FULL)
        await rollouts.schedule(hub, "default/all", {"": names(count)})
        await want(hub, "v1")
        operator = await lab.start(hub, *FLAGS, *flags)
        async with work_agent(hub):
            await until_reason(hub, "Completed")
        await operator.idle()
        return operator

    return deployed


async def until_works_on(hub, clusters):
    async def there():
        return [it["metadata"]["namespace"] for it in await hub.all("ManifestWork")] == clusters

    await eventually(there, f"works on {clusters} alone")


async def test_it_is_held_across_a_restart_shown_and_approved(hub, lab, deployed, logs):
    operator = await deployed(4)
    works = await hub.all("ManifestWork")

    await hub.patch("AddOnTemplate", "v1", {"spec": EMPTY})

    await until_held(operator, 4)
    await operator.stop()
    await until_held(await lab.start(hub, *FLAGS), 4)
    assert await hub.all("ManifestWork") == works
    assert (await hub.get("ManagedClusterAddOn", "c0/logs"))["metadata"]["finalizers"] == [
        PRE_DELETE
    ]
    approval = commands(logs)[-1]
    assert any(approval in it["message"] for it in await until_events(hub, "UninstallHeld"))
    status = await command(hub, "status", "logs", "--wait")
    assert (status.status, approval in status.out) == (1, True)
    assert (await command(hub, "explain", "c1", "logs", "-o", "json")).json()["cause"] == "Held"
    planned = await command(hub, "plan", FLAGS[0], "-o", "json")
    assert (planned.status, planned.json()["summary"]["held"]) == (1, 4)
    assert planned.json()["changes"] == []

    await approve(hub, approval)
    await until_works_on(hub, [])


async def test_manifests_that_come_back_end_the_hold_and_leave_no_ledger(hub, deployed):
    operator = await deployed(3)
    works = await hub.all("ManifestWork")
    await hub.patch("AddOnTemplate", "v1", {"spec": template_spec(hook(), addonName="logs")})
    await until_held(operator, 3)

    await hub.patch("AddOnTemplate", "v1", {"spec": FULL})

    await until_held(operator, 0)
    assert await hub.all("ManifestWork") == works
    assert "brake" not in str(
        [it["metadata"].get("annotations") for it in await hub.all("ManagedClusterAddOn")]
    )


async def test_a_staged_rollout_is_held_before_its_first_cluster(hub, deployed):
    operator = await deployed(4)
    await hub.create("AddOnTemplate", "v2", spec=EMPTY)

    await want(hub, "v2", kind="Progressive", maxConcurrency=1)

    await until_held(operator, 4)
    assert operator.proxy.seen("DELETE") == []


async def test_two_clusters_go_unheld_but_not_while_offline(hub, deployed):
    operator = await deployed(2)
    await set_available(hub, "c0", "Unknown")
    await operator.idle()

    await hub.patch("AddOnTemplate", "v1", {"spec": EMPTY})

    await until_works_on(hub, ["c0"])
    await operator.idle()
    await until_works_on(hub, ["c0"])
    await set_available(hub, "c0", "True")
    await until_works_on(hub, [])
