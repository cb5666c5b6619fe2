from ocm_async.apis.addon import GROUP, LIFECYCLE
from ocm_async.sandbox.fleet import add_addon, add_cluster
from ocm_async.sandbox.placements import define_addon, strategy
from tests.envtest.addon.helpers import until_put_off

ONLY = "--controllers=addon-annotations"
MCA, CMA, CLUSTER = "ManagedClusterAddOn", "ClusterManagementAddOn", "ManagedCluster"
ADDON, PLACEMENT = "c1/logs", "default/all"
A, B, OWN, VALUES = (f"{GROUP}/{name}" for name in ("a", "b", "own", "values"))
INSTALL_NAMESPACE = f"{GROUP}/v1alpha1-install-namespace"
RECORD = "ocm-async.io/synced-annotations"


async def fleet_of_one(hub, on_cluster, on_addon=None):
    await add_cluster(hub, "c1", annotations=on_cluster)
    await define_addon(hub, "logs", PLACEMENT)
    await add_addon(hub, ADDON, driver=None, annotations=on_addon or {})


async def annotations(hub, ref=ADDON):
    found = (await hub.get(MCA, ref))["metadata"].get("annotations", {})
    return {key: value for key, value in found.items() if key != RECORD}


async def test_additions_changes_and_removals_cost_one_request_each(hub, lab):
    foreign = {"example.com/note": "kept"}
    await fleet_of_one(hub, {"example.com/other": "not copied"}, foreign)
    operator = await lab.start(hub, ONLY)
    assert operator.proxy.writes() == []

    for patch, expected in [
        ({A: "1", B: "1"}, {A: "1", B: "1"}),
        ({A: "2"}, {A: "2", B: "1"}),
        ({B: None}, {A: "2"}),
        ({A: None}, {}),
    ]:
        operator.proxy.requests.clear()
        await hub.annotate(CLUSTER, "c1", patch)
        await operator.idle()
        assert await annotations(hub) == expected | foreign
        (request,) = operator.proxy.seen("(?!WATCH)")
        assert request.body["metadata"]["resourceVersion"]

    assert (await hub.get(MCA, ADDON))["metadata"]["annotations"] == foreign


async def test_only_addons_that_are_installed_by_placement_follow(hub, lab):
    await add_cluster(hub, "c1", annotations={A: "1"})
    await define_addon(hub, "manual")
    await define_addon(hub, "self-managed", PLACEMENT, annotations={LIFECYCLE: "self"})
    await hub.ensure_namespace("no-cluster")
    for ref in ("c1/manual", "c1/undefined", "c1/self-managed", "no-cluster/self-managed"):
        await add_addon(hub, ref, driver=None, annotations={OWN: "x"})
    operator = await lab.start(hub, ONLY)

    await hub.annotate(CLUSTER, "c1", {A: "2"})
    await operator.idle()
    assert await annotations(hub, "c1/self-managed") == {A: "2", OWN: "x"}
    assert {each.path for each in operator.proxy.writes()} == {
        await hub.path(MCA, "c1/self-managed")
    }

    await hub.patch(CMA, "manual", {"spec": strategy(PLACEMENT)})
    await operator.idle()
    assert await annotations(hub, "c1/manual") == {A: "2", OWN: "x"}


async def test_a_first_start_removes_nothing_and_downtime_loses_nothing(hub, lab):
    await fleet_of_one(hub, {A: "1", B: "1"}, {OWN: "x", VALUES: "{}"})
    await (await lab.start(hub, ONLY)).stop()
    assert await annotations(hub) == {A: "1", B: "1", OWN: "x", VALUES: "{}"}

    await (unchanged := await lab.start(hub, ONLY)).stop()
    assert unchanged.proxy.writes() == []

    await hub.annotate(CLUSTER, "c1", {A: "2", B: None})
    await lab.start(hub, ONLY)
    assert await annotations(hub) == {A: "2", OWN: "x", VALUES: "{}"}


async def test_a_new_or_edited_addon_is_brought_in_step_and_keeps_its_own_keys(hub, lab):
    await fleet_of_one(hub, {A: "1"})
    await define_addon(hub, "later", PLACEMENT)
    operator = await lab.start(hub, ONLY)

    await add_addon(hub, "c1/later", driver=None, annotations={OWN: "x"})
    await hub.annotate(MCA, ADDON, {A: "edited", OWN: "x"})
    await hub.patch(CLUSTER, "c1", {"metadata": {"annotations": {"example.com/x": "y"}}})
    await operator.idle()

    assert await annotations(hub) == await annotations(hub, "c1/later") == {A: "1", OWN: "x"}


async def test_a_key_set_by_hand_outlasts_changes_of_the_cluster_and_a_failed_write(hub, lab):
    await fleet_of_one(hub, {}, {OWN: "x"})
    operator = await lab.start(hub, ONLY)
    operator.proxy.fail("PATCH .*/logs", 500, times=1)

    await hub.annotate(CLUSTER, "c1", {A: "1"})
    await hub.until(MCA, ADDON, lambda it: it["metadata"]["annotations"][A])
    assert await annotations(hub) == {A: "1", OWN: "x"}

    await hub.annotate(CLUSTER, "c1", {A: None, B: "1"})
    await operator.idle()
    assert await annotations(hub) == {B: "1", OWN: "x"}


async def test_the_install_namespace_is_set_but_never_reset(any_hub, lab):
    await fleet_of_one(any_hub, {INSTALL_NAMESPACE: "agents"})
    operator = await lab.start(any_hub, ONLY)

    await any_hub.annotate(CLUSTER, "c1", {INSTALL_NAMESPACE: None})
    await operator.idle()

    addon = await any_hub.get(MCA, ADDON)
    found = addon["spec"].get("installNamespace"), await annotations(any_hub)
    if addon["apiVersion"].endswith("v1alpha1"):
        assert found == ("agents", {})
    else:
        assert found == (None, {INSTALL_NAMESPACE: "agents"})


async def test_what_upstream_removed_first_is_not_restored_from_a_lagging_cache(hub, lab):
    await fleet_of_one(hub, {A: "1"})
    operator = await lab.start(hub, ONLY)
    operator.proxy.requests.clear()

    with operator.proxy.delaying_watches("WATCH .*/managedclusters"):
        await hub.annotate(CLUSTER, "c1", {A: None})
        await hub.annotate(MCA, ADDON, {A: None})
        await until_put_off(operator)
        assert operator.proxy.writes() == []

    await operator.idle()
    assert await annotations(hub) == {}


async def test_one_refused_addon_does_not_hold_up_the_others(hub, lab):
    await fleet_of_one(hub, {})
    await define_addon(hub, "metrics", PLACEMENT)
    await add_addon(hub, "c1/metrics", driver=None)
    operator = await lab.start(hub, ONLY)
    fault = operator.proxy.fail("PATCH .*/logs", 403)

    await hub.annotate(CLUSTER, "c1", {A: "1"})
    await operator.idle()
    assert (await annotations(hub), await annotations(hub, "c1/metrics")) == ({}, {A: "1"})

    fault.end()
    await hub.until(MCA, ADDON, lambda it: it["metadata"]["annotations"][A] == "1")
