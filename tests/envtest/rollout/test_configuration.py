"""Which configs an MCA gets, and their hashes."""

import pytest

from ocm_async.addons.hub import planner
from ocm_async.apis.addon import LIFECYCLE
from ocm_async.apis.spec_hash import spec_hash
from ocm_async.sandbox import rollouts
from ocm_async.sandbox.rollouts import CMA, config, placed
from tests.envtest.rollout.world import MCA, PLACEMENT, summary, version

CONFIGURED = ("True", "ConfigurationsConfigured", "Configurations configured")
ADC = "AddOnDeploymentConfig"


def configmap(name):
    return config("configmaps", f"default/{name}", group="")


def defaults(cma):
    field = "config" if cma["apiVersion"].endswith("v1alpha1") else "Config"
    return cma["status"].get(f"default{field}References", [])


async def hash_of(hub, kind, name):
    return spec_hash(await hub.get(kind, f"default/{name}"))


async def hash_configmaps(world):
    """As an ordinary add-on's own controller does."""
    status = (await world.cma())["status"]
    lists = [it["configReferences"] for it in status["installProgressions"]]
    for desired in (it["desiredConfig"] for references in lists for it in references):
        desired["specHash"] = await hash_of(world.hub, "ConfigMap", desired["name"])
    await world.hub.patch_status(CMA, "logs", status)
    await world.idle()


async def test_a_default_reaches_the_cma_and_a_manual_addon(any_world):
    world = any_world
    await world.add("c1")
    await world.add_versions("v1")
    await world.define(defaults=[version("v1")])
    await world.start()

    desired = {
        "namespace": "default",
        "name": "v1",
        "specHash": await hash_of(world.hub, ADC, "v1"),
    }
    (default,), (reference,) = defaults(await world.cma()), await world.references("c1")
    assert default["desiredConfig"] == reference["desiredConfig"] == desired
    assert reference["lastObservedGeneration"] == 1
    alpha = (await world.cma())["apiVersion"].endswith("v1alpha1")
    assert (reference.get("name"), reference.get("namespace")) == (
        ("v1", "default") if alpha else (None, None)
    )
    assert await world.progress("c1", "Configured") == CONFIGURED
    assert (await world.restart()).proxy.writes() == []


async def test_an_addon_without_configs_is_configured_and_needs_no_annotation(any_world):
    await any_world.add("c1")
    await any_world.define()
    await any_world.start()
    assert (
        defaults({"status": {}} | await any_world.cma()) == await any_world.references("c1") == []
    )
    assert await any_world.progress("c1", "Configured") == CONFIGURED

    await any_world.set_condition("c1", "ManifestApplied")
    await any_world.put_work("c1", None)
    await any_world.idle()
    assert (await any_world.progress("c1"))[1] == "Completed"


async def test_each_layer_replaces_only_the_kinds_that_it_names(world):
    await world.add("plain", "other")
    await world.add("own", spec={"configs": [version("z"), version("y"), version("z")]})
    await rollouts.schedule(world.hub, PLACEMENT, {"": ["plain", "own"]})
    await rollouts.schedule(world.hub, "default/other", {"": ["other"]})
    await world.define(
        placed(PLACEMENT, configmap("b"), configmap("a"), configmap("b")),
        placed("default/other"),
        defaults=[version("v1"), configmap("default")],
    )

    await world.start()

    assert await world.names("other") == ["default", "v1"]
    assert await world.names("plain") == ["b", "a", "v1"]
    assert await world.names("own") == ["b", "a", "z", "y"]


@pytest.mark.parametrize("kind", ["All", "ProgressivePerGroup"])
async def test_the_later_of_two_placements_wins_and_both_complete(world, kind):
    await world.add("c1", "c2", "c3")
    await world.add_versions("v1", "v2")
    await rollouts.schedule(world.hub, PLACEMENT, {"a": ["c1", "c2"], "b": ["c3"]})
    await rollouts.schedule(world.hub, "default/later", {"": ["c2"]})
    await world.define(
        placed(PLACEMENT, version("v1"), kind=kind), placed("default/later", version("v2"))
    )
    await world.start()

    await world.deploy("c1", "c2")
    await world.deploy("c3")

    assert (await world.having("v1"), await world.having("v2")) == (["c1", "c3"], ["c2"])
    assert await world.message(0) == summary(2, 2, selected=3, complete=True)
    assert await world.message(1) == summary(1, 1, complete=True)


async def test_an_unmanaged_cma_gets_only_its_defaults_and_manual_has_no_progressions(world):
    await world.add("c1")
    await rollouts.schedule(world.hub, PLACEMENT, {"": ["c1"]})
    own = {"defaults": [version("v1")], "annotations": {LIFECYCLE: "self"}}
    await world.define(placed(PLACEMENT), **own)
    await world.start()
    assert (len((cma := await world.cma())["status"]), len(defaults(cma))) == (1, 1)
    assert "status" not in await world.addon("c1")

    await world.hub.annotate(CMA, "logs", {LIFECYCLE: None})
    await world.idle()
    assert await world.message() == summary(1, 1)

    await world.define(defaults=[version("v1")])
    assert "installProgressions" not in (await world.cma())["status"]


async def test_an_edit_in_place_keeps_the_last_applied_config_and_a_new_name_has_none(world):
    await world.on_v1({"": ["c1"]})
    (before,) = await world.references("c1")

    await world.hub.patch(ADC, "default/v1", {"spec": {"agentInstallNamespace": "elsewhere"}})
    await world.idle()
    (edited,) = await world.references("c1")
    assert edited["lastAppliedConfig"] == before["desiredConfig"] != edited["desiredConfig"]
    assert edited["lastObservedGeneration"] == 2

    await world.change_to("v2")
    assert "lastAppliedConfig" not in (await world.references("c1"))[0]


async def test_an_own_config_is_hashed_for_a_template_addon_and_for_no_other(world):
    await world.add_versions("own", "v1")
    await world.add("c1", spec={"configs": [version("own")]})
    await world.hub.create(MCA, "c1/other", spec={"configs": [version("own")]})
    await rollouts.define(world.hub, "other", [version("v1")])
    await world.define(defaults=[version("missing")])
    await world.start()

    for _ in range(2):
        (reference,) = await world.references("c1")
        assert reference["desiredConfig"]["specHash"] == await hash_of(world.hub, ADC, "own")
        await world.hub.patch(ADC, "default/own", {"spec": {"agentInstallNamespace": "edited"}})
        await world.idle()
    unhashed = [
        *defaults(await world.cma()),
        *defaults(await world.hub.get(CMA, "other")),
        *(await world.hub.get(MCA, "c1/other"))["status"]["configReferences"],
    ]
    assert [it["desiredConfig"].get("specHash", "") for it in unhashed] == ["", "", ""]


async def test_a_configmap_is_a_config_and_its_late_hash_costs_no_write(world, monkeypatch):
    monkeypatch.setattr(planner, "HASH_WAIT", 600)
    await world.add("c1")
    await world.hub.create("ConfigMap", "default/settings", data={"level": "info"})
    await rollouts.schedule(world.hub, PLACEMENT, {"": ["c1"]})
    await rollouts.define(world.hub, "logs", [], placed(PLACEMENT, configmap("settings")))
    operator = await world.start()

    for writes, level in enumerate(("debug", "trace"), 1):
        await hash_configmaps(world)
        (reference,) = await world.references("c1")
        wanted = await hash_of(world.hub, "ConfigMap", "settings")
        assert reference["desiredConfig"]["specHash"] == wanted
        assert len(operator.proxy.seen("PATCH .*/managedclusteraddons/")) == writes
        await world.hub.patch("ConfigMap", "default/settings", {"data": {"level": level}})


async def test_a_hash_that_never_comes_holds_nothing_up_for_long(world, monkeypatch):
    monkeypatch.setattr(planner, "HASH_WAIT", 0.3)
    await world.add("c1")
    await rollouts.define(world.hub, "logs", [configmap("settings")])
    await world.start()

    addon = await world.hub.until(MCA, "c1/logs", lambda it: it["status"]["configReferences"])
    assert not addon["status"]["configReferences"][0]["desiredConfig"].get("specHash")


async def test_a_reference_without_a_desired_config_is_repaired(world):
    await world.on_v1({"": ["c1"]})

    await world.hub.patch_status(MCA, "c1/logs", {"configReferences": [version("v1")]})
    await world.idle()

    assert await world.names("c1") == ["v1"]
