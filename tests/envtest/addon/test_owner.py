from ocm_async.apis.addon import LIFECYCLE
from ocm_async.sandbox.fleet import add_addon, add_cluster
from ocm_async.sandbox.placements import define_addon
from tests.envtest.addon.helpers import until_put_off

ONLY = "--controllers=addon-owner"
MCA, CMA, ADDON = "ManagedClusterAddOn", "ClusterManagementAddOn", "c1/logs"
OTHER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "keeper", "uid": "1234"}


def reference_to(definition):
    return {
        "apiVersion": definition["apiVersion"],
        "kind": CMA,
        "name": definition["metadata"]["name"],
        "uid": definition["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


async def add_owned(hub, ref, *owners):
    await add_addon(hub, ref, driver=None, metadata={"ownerReferences": owners})


async def owners(hub, ref=ADDON):
    return (await hub.get(MCA, ref))["metadata"].get("ownerReferences", [])


async def set_owners(hub, *references):
    await hub.patch(MCA, ADDON, {"metadata": {"ownerReferences": references}})


async def test_the_reference_is_added_restored_and_renewed(second, lab):
    await add_cluster(second, "c1")
    await add_owned(second, ADDON, OTHER)
    operator = await lab.start(second, ONLY)
    assert operator.proxy.writes() == []

    first = reference_to(await define_addon(second, "logs"))
    await operator.idle()
    assert await owners(second) == [OTHER, first]

    await set_owners(second)
    await operator.idle()
    assert await owners(second) == [first]

    await second.delete(CMA, "logs")
    await operator.idle()
    assert await owners(second) == [first]

    renewed = reference_to(await define_addon(second, "logs"))
    await operator.idle()
    assert await owners(second) == [renewed]


async def test_upstreams_api_version_and_unmanaged_addons_are_left_alone(hub, lab):
    await add_cluster(hub, "c1")
    theirs = reference_to(await define_addon(hub, "logs"))
    await add_owned(hub, ADDON, theirs | {"apiVersion": "addon.open-cluster-management.io/v1beta1"})
    unmanaged = await define_addon(hub, "own", annotations={LIFECYCLE: "self"})
    await add_owned(hub, "c1/own")

    operator = await lab.start(hub, ONLY)
    assert operator.proxy.writes() == []

    await hub.annotate(CMA, "own", {LIFECYCLE: "addon-manager"})
    await operator.idle()
    assert await owners(hub, "c1/own") == [reference_to(unmanaged)]


async def test_an_addon_that_is_being_orphaned_is_not_owned_again(hub, lab):
    await add_cluster(hub, "c1")
    await add_owned(hub, ADDON, reference_to(await define_addon(hub, "logs")))
    operator = await lab.start(hub, ONLY)

    with operator.proxy.delaying_watches("WATCH .*/clustermanagementaddons"):
        await hub.delete(CMA, "logs", propagationPolicy="Orphan")
        await set_owners(hub)  # as the garbage collector does
        await until_put_off(operator)
    await operator.idle()

    assert operator.proxy.writes() == []


async def test_another_controller_is_reported_once_and_not_retried(hub, lab, logs):
    await add_cluster(hub, "c1")
    ours = reference_to(await define_addon(hub, "logs"))
    await add_owned(hub, ADDON, rival := OTHER | {"controller": True})
    operator = await lab.start(hub, ONLY)

    await set_owners(hub, rival, OTHER | {"name": "another", "uid": "5678"})
    await operator.idle()

    (error,) = [entry["error"] for entry in logs if entry["level"] == "error"]
    assert error.startswith("ConfigMap keeper controls this add-on")
    assert (operator.proxy.writes(), operator.metric("workqueue_retries_total")) == ([], 0)

    await set_owners(hub, OTHER)
    await operator.idle()
    assert await owners(hub) == [OTHER, ours]
