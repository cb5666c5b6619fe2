"""What must hold on every supported release. `make matrix` runs this on each of them."""

import pytest

from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.crds import definitions
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.harness.access import grant
from tests.envtest.harness.command import ocm_async
from tests.envtest.harness.operator import parse_options
from tests.envtest.support import scenario
from tests.envtest.support.scenario import MCA

# With no guard against write fights, a write loop would never let the operator become idle.
FLAGS = ("--controllers=addon-manager,operator", "--fight-threshold=0", "--uninstall-delay=0.01")
ANY = {"x-kubernetes-preserve-unknown-fields": True}


def only(*names):
    return {"type": "object", "properties": dict.fromkeys(names, ANY)}


def pruning_definitions():
    """As in the middle of an upgrade of OCM: templates have fields that works cannot hold yet."""
    configs = {"type": "array", "items": only("resourceIdentifier", "feedbackRules")}
    status = ("conditions", "configReferences", "supportedConfigs", "registrations")
    narrowed = {
        "ManifestWork": {
            "spec": {"type": "object", "properties": {"manifestConfigs": configs}} | ANY
        },
        MCA: {"status": only(*status, "namespace", "healthCheck")},
    }
    found = definitions()
    for spec in (definition["spec"] for definition in found):
        if properties := narrowed.get(spec["names"]["kind"]):
            spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = properties
    return found


async def live_through(hub, lab):
    """Install, upgrade and switch to tokens. Returns the writes of a restart after that."""
    operator = await lab.start(hub, *FLAGS)
    for kind in ("Klusterlet", "ClusterManager"):
        await hub.create(kind, kind.lower(), spec={})
    async with work_agent(hub):
        await scenario.prepare(hub)
        await scenario.until_released(hub, 1)
        await scenario.release(hub, 2)
        await scenario.until_released(hub, 2)
        await fleet.set_driver(hub, "east/hello", "token")
        await operator.idle()
        assert operator.metric("ocm_async_unreadable_objects") == 0
        assert [str(it) for it in operator.proxy.requests if it.status in (400, 403, 422)] == []
        await operator.stop()

        restarted = await lab.start(hub, *FLAGS)
        writes = [str(it) for it in restarted.proxy.writes()]

        await rollouts.schedule(hub, "default/all", {"east": ["east"], "west": []})
        await hub.until_gone(MCA, "west/hello")
    return writes


async def has_tokens(hub):
    """Whether the hub has kept the driver. Where it cannot, agents go on with certificates."""
    status = (await hub.get(MCA, "east/hello"))["status"]
    kept = "kubeClientDriver" in status or "driver" in status["registrations"][0].get(
        "kubeClient", ()
    )
    assert bool(await hub.get("ServiceAccount", "east/hello-agent")) == kept
    return kept


@pytest.mark.parametrize(("name", "version"), [("hub", "v1alpha1"), ("second", "v1beta1")])
async def test_an_addon_lives_and_a_restart_writes_nothing(borrow, lab, crds, name, version):
    [addons] = [it["spec"] for it in crds(version) if it["spec"]["names"]["kind"] == MCA]
    if version not in [it["name"] for it in addons["versions"]]:
        pytest.skip(f"this release of OCM has no {version}")
    hub = await borrow(name)
    assert await live_through(hub, lab) == []
    await has_tokens(hub)


async def test_fields_that_the_server_prunes_cause_no_write_loop(own_cluster, lab):
    hub = await own_cluster(pruning_definitions())
    writes = await live_through(hub, lab)
    assert len(writes) == len(set(writes)) <= len(scenario.CLUSTERS)
    assert "feedbackScrapeType" not in str(await hub.all("ManifestWork"))
    assert not await has_tokens(hub)


async def test_check_passes_and_names_a_version_that_is_not_served(hub):
    controllers = parse_options(*FLAGS).chosen().controllers
    await grant(hub, [right for it in controllers for right in it.rights if right.account])
    command = ("check", f"--kubeconfig={hub.plane.kubeconfig}", FLAGS[0])

    found = await ocm_async(*command)
    assert (found.status, "v1alpha1" in found.out) == (0, True), found.out

    pinned = await ocm_async(*command, "--addon-api-version=v1beta1")
    assert pinned.status == 1
    assert "not served: " in pinned.out
    assert "fix: drop --addon-api-version" in pinned.out
    assert "managedclusteraddons.addon.open-cluster-management.io" in pinned.out
