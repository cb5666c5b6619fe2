"""The condition Progressing of one MCA, in upstream's words."""

import pytest

from ocm_async.apis.addon import GROUP, HOSTING_CLUSTER
from ocm_async.sandbox.admin import condition
from tests.envtest.rollout.world import MCA, version

HOSTED_FOR = "open-cluster-management.io/addon-namespace"
COMPLETED = ("False", "Completed", "completed with no errors.")


def waiting_for(name):
    return "False", f"WaitingFor{name}", f"Waiting for ManagedClusterAddOn {name} condition"


def progressing(why):
    return "True", "Progressing", f"progressing... {why}"


@pytest.mark.parametrize("hosted", [False, True], ids=["plain", "hosted"])
async def test_each_step_to_completion(any_world, hosted):
    world, annotations = any_world, {HOSTING_CLUSTER: "host"} if hosted else {}
    await world.add_versions("v1")
    await world.add("c1", spec={"configs": [version("v1")]}, annotations=annotations)
    await world.hub.ensure_namespace("host")
    await world.define()
    await world.start()

    async def reaches(expected):
        await world.idle()
        assert await world.progress("c1") == expected

    gvr = f"{GROUP}/addondeploymentconfigs"
    unsupported = f"Configuration with gvr {gvr} is not supported for this addon"
    await reaches(("False", "ConfigurationUnsupported", unsupported))
    supported = [{"group": GROUP, "resource": "addondeploymentconfigs"}]
    await world.hub.patch_status(MCA, "c1/logs", {"supportedConfigs": supported})
    await reaches(waiting_for("ManifestApplied"))
    await world.set_condition("c1", "ManifestApplied", status="False")
    if hosted:
        await reaches(waiting_for("HostingManifestApplied"))
        await world.set_condition("c1", "HostingManifestApplied")
    await world.put_work("host", "{}", "of-another", labels={HOSTED_FOR: "c2"})
    await world.put_work("c1", "{}", "hosted-here", labels={HOSTED_FOR: "c2"})
    await reaches(progressing("no addon works"))

    where = ("host", {HOSTED_FOR: "c1"}) if hosted else ("c1", {})
    await world.put_work(where[0], "{}", labels=where[1])
    await world.put_work("c1", "{}", "addon-logs-pre-delete", ready=False)
    await reaches(progressing("mca and work configs mismatch"))
    await world.put_work(where[0], await world.hashes("c1"), ready=False)
    await reaches(progressing("work is not ready"))
    await world.put_work(where[0], await world.hashes("c1"))
    await reaches(COMPLETED)

    (reference,) = await world.references("c1")
    assert reference["lastAppliedConfig"] == reference["desiredConfig"]
    assert condition(await world.addon("c1"), "ManifestApplied")["reason"] == "Test"


@pytest.mark.parametrize("fault", ["stale", "empty hash", "malformed"])
async def test_what_prevents_completion(world, fault):
    await world.on_v1({"": ["c1"]})
    await world.change_to("missing" if fault == "empty hash" else "v2")

    hashes = await world.hashes("c1")
    await world.put_work(
        "c1", hashes[:-1] if fault == "malformed" else hashes, ready=fault != "stale"
    )
    await world.idle()

    assert (await world.progress("c1"))[:2] == ("True", "Progressing")
    assert "lastAppliedConfig" not in (await world.references("c1"))[0]


async def test_later_ill_health_leaves_the_last_applied_config_alone(world):
    await world.on_v1({"": ["c1"]})
    before = await world.references("c1")

    await world.hub.patch_status("ManifestWork", "c1/addon-logs-deploy-0", {"conditions": []})
    await world.idle()

    assert await world.progress("c1") == progressing("work is not ready")
    assert await world.references("c1") == before
