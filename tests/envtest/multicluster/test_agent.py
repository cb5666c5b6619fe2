"""An admin cluster and two managed ones, each a control plane of its own."""

import asyncio

import pytest

from ocm_async.sandbox.admin import condition
from tests.envtest.multicluster.wrappers import (
    CONFIGMAPS,
    COPY,
    MANAGED,
    MCCM,
    MCS,
    REF,
    SECRETS,
    allow_namespaces,
    delivery_ref,
    edit,
    move,
    place,
    placement,
    reports,
    uid,
    until_message,
    until_state,
    until_value,
)

OK = "Succeeded"


async def test_the_life_of_a_configmap_on_three_clusters(hub, second, third, east, west):
    await east.start()
    await west.start()

    await place(hub, "local", "east", labels={"team": "a"}, annotations={"note": "admin only"})
    original = await until_state(hub, OK, local=OK, east=OK)
    copy = await until_state(second, OK, east=OK)
    assert copy["spec"] == original["spec"] | placement("east")
    assert copy["metadata"]["labels"] == {"team": "a"} | MANAGED | COPY
    assert "annotations" not in copy["metadata"]
    first = await until_value(second, "v1")
    assert await third.get(MCCM, REF) is None

    await edit(hub, data={"k": "v2"})
    assert uid(await until_value(second, "v2")) == uid(first)
    await until_message(hub, "east", "ConfigMap updated")

    await move(hub, "west")
    await until_state(hub, OK, west=OK)
    await until_value(third, "v2")
    await second.until_gone(MCCM, REF)
    assert [await each.get("ConfigMap", REF) for each in (hub, second)] == [None, None]

    await hub.delete(MCCM, REF)
    await third.until_gone(MCCM, REF)
    assert await third.get("ConfigMap", REF) is None
    for member in (east, west):
        await hub.until_gone("Delivery", delivery_ref(member.name))
        answers = {(seen.verb, seen.path.rpartition("/")[2]) for seen in member.writes()}
        assert answers == {("PATCH", "status")}


async def test_a_restarted_agent_catches_up_and_repeats_nothing(hub, second, east):
    await east.start()
    for name in ("kept", "edited", "deleted"):
        await place(hub, "east", ref=f"shop/{name}")
        await until_state(hub, OK, ref=f"shop/{name}")
    await east.operator.stop()
    await edit(hub, ref="shop/edited", data={"k": "v2"})
    await hub.delete(MCCM, "shop/deleted")
    await place(hub, "east", ref="shop/new")
    east.link.requests.clear()

    await east.start()

    await until_value(second, "v2", "shop/edited")
    await until_state(hub, OK, ref="shop/new")
    await second.until_gone("ConfigMap", "shop/deleted")
    await east.operator.idle()
    writes = east.writes() + east.operator.proxy.writes()
    assert not [seen for seen in writes if "/kept" in seen.path]


async def test_a_lost_entry_is_reported_again(hub, east):
    await east.start()
    await place(hub, "east")
    await until_state(hub, OK)

    await hub.patch_status(MCCM, REF, {"clusters": None})

    await until_state(hub, OK, east=OK)


async def test_other_clusters_reports_cause_no_work(hub, east, west):
    await east.start()
    await place(hub, "east", "west")
    await until_state(hub, "Pending", east=OK)
    await east.operator.idle()
    before = east.operator.metric("controller_runtime_reconcile_total")

    await west.start()
    await until_state(hub, OK)
    await east.operator.idle()

    assert east.operator.metric("controller_runtime_reconcile_total") == before > 0


async def test_a_failure_on_one_cluster_is_named_on_the_admin(hub, second, third, east, west):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "web", "uid": "1", "controller": True}
    await third.create("ConfigMap", REF, labels=MANAGED, metadata={"ownerReferences": [owner]})
    await asyncio.gather(east.start(), west.start())

    await place(hub, "east", "west")
    failed = await until_state(hub, "Failed", east=OK, west="Failed")
    assert condition(failed, "DeployFailed")["message"] == (
        "west: ConfigMap shop/settings already exists and belongs to Pod web"
    )

    await third.delete("ConfigMap", REF)
    await until_state(hub, OK)


async def test_a_copy_that_cannot_be_written_is_reported(hub, east):
    await east.start()
    fault = east.operator.proxy.fail("POST .*/multiclusterconfigmaps", 500, message="no room")

    await place(hub, "east")
    assert reports(await until_state(hub, "Failed"), "message") == {"east": "no room"}

    fault.end()
    await until_state(hub, OK)


async def test_a_copy_is_repaired(hub, second, east):
    await east.start()
    await place(hub, "east")
    copy = await until_state(second, OK)

    await edit(second, data={"k": "tampered"})
    await second.until(MCCM, REF, lambda it: it["spec"] == copy["spec"])
    await second.delete(MCCM, REF)
    await second.until(MCCM, REF, lambda it: uid(it) != uid(copy) and it["status"]["state"] == OK)

    await until_value(second, "v1")


@pytest.mark.parametrize(("kind", "reconciler"), [(MCCM, CONFIGMAPS), (MCS, SECRETS)])
async def test_a_wrapper_created_on_a_managed_cluster_is_kept(hub, second, east, kind):
    await place(hub, "west", kind=kind, template={})
    await east.start()

    created = await place(second, "east", kind=kind, template={})
    await until_state(second, OK, kind=kind)
    await east.operator.idle()

    assert uid(await second.get(kind, REF)) == uid(created)
    assert not east.writes()


@pytest.mark.parametrize("on_admin", [True, False], ids=["original", "copy"])
async def test_a_pause_holds_edits_back(hub, second, admin_operator, east, on_admin):
    cluster = hub if on_admin else second
    await east.start()
    await place(hub, "east")
    await until_state(hub, OK)

    await cluster.annotate(MCCM, REF, {"ocm-async.io/paused": "true"})
    await east.operator.idle()
    await edit(hub, data={"k": "v2"})
    await admin_operator.idle()
    await east.operator.idle()
    assert (await second.get("ConfigMap", REF))["data"] == {"k": "v1"}

    await cluster.annotate(MCCM, REF, {"ocm-async.io/paused": None})
    await until_value(second, "v2")


async def test_an_unplacing_during_a_pause_is_acted_on_when_it_ends(
    hub, second, admin_operator, east
):
    await east.start()
    await place(hub, "east")
    await until_state(hub, OK)
    await hub.annotate(MCCM, REF, {"ocm-async.io/paused": "true"})
    await move(hub, "west")
    await admin_operator.idle()
    await east.operator.idle()
    assert await second.get("ConfigMap", REF)

    await hub.annotate(MCCM, REF, {"ocm-async.io/paused": None})

    await second.until_gone("ConfigMap", REF)


async def test_a_namespace_must_exist_and_be_selected(hub, third, west):
    await west.start()
    ref = "bar/settings"

    await place(hub, "west", ref=ref)
    assert reports(await until_message(hub, "west", "does not exist", ref=ref))["west"] == "Failed"
    await third.create("Namespace", "bar")
    waiting = await until_message(hub, "west", "labelled verrazzano-managed=true", ref=ref)
    assert reports(waiting) == {"west": "Pending"}
    await third.label("Namespace", "bar", MANAGED)
    await until_state(hub, OK, ref=ref)

    await third.label("Namespace", "bar", {"verrazzano-managed": None})
    await until_state(hub, "Pending", ref=ref)
    await hub.delete(MCCM, ref)
    await hub.until("Delivery", delivery_ref("west", ref=ref), lambda it: it["spec"]["withdrawn"])
    await west.operator.idle()
    assert await third.get("ConfigMap", ref)


async def test_a_namespace_that_is_newly_allowed_and_labelled_is_followed(hub, second, east):
    await east.start()
    await place(hub, "east", ref="bar/settings")
    await until_message(hub, "east", "bar may not place", ref="bar/settings")

    await allow_namespaces(hub, "east", "shop, bar")
    await second.create("Namespace", "bar", labels=MANAGED)

    await until_state(hub, OK, ref="bar/settings")


async def test_a_list_of_namespaces_needs_no_labels_and_admits_no_other(hub, second, east):
    await allow_namespaces(hub, "east", "shop,bar")
    await place(hub, "east", ref="bar/settings")
    await place(hub, "east")

    await east.start("--sync-namespaces=bar", "--create-namespaces")

    await until_state(hub, OK, ref="bar/settings")
    await until_message(hub, "east", "not among this cluster's --sync-namespaces")
    assert await second.get(MCCM, REF) is None


@pytest.mark.parametrize("flag", ["--sync-namespaces=*", "--sync-namespace-selector=tier=web"])
async def test_namespaces_are_created_on_request_but_kube_system_is_never_synced(
    hub, third, west, flag
):
    await place(hub, "west", ref="kube-system/settings")
    await place(hub, "west", ref="bar/settings")

    await west.start(flag, "--create-namespaces")

    await until_state(hub, OK, ref="bar/settings")
    await west.operator.idle()
    assert [each["metadata"]["namespace"] for each in await third.all(MCCM)] == ["bar"]


@pytest.mark.parametrize(("kind", "reconciler"), [(MCCM, CONFIGMAPS), (MCS, SECRETS)])
async def test_a_local_namesake_is_left_alone_until_its_owner_consents(hub, second, east, kind):
    await place(second, "east", kind=kind, template={"data": {"own": "b3du"}})
    await east.start()
    own = await until_state(second, OK, kind=kind)

    await place(hub, "east", kind=kind, template={"data": {"k": "djE="}})
    failed = await until_message(hub, "east", "was created on this cluster", kind=kind)
    await hub.delete(kind, REF)
    await hub.until_gone("Delivery", delivery_ref("east", kind))

    assert reports(failed) == {"east": "Failed"}
    assert await second.get(kind, REF) == own
    await place(hub, "east", kind=kind, template={"data": {"k": "djE="}})
    await second.annotate(kind, REF, {"ocm-async.io/adopt": "true"})
    await until_state(hub, OK, kind=kind)
    assert (await second.get(kind.removeprefix("MultiCluster"), REF))["data"] == {"k": "djE="}


async def test_an_orphaning_delete_keeps_the_child_on_every_cluster(hub, second, east):
    await east.start()
    await place(hub, "local", "east")
    await until_state(hub, OK)
    await east.operator.stop()
    children = [await each.get("ConfigMap", REF) for each in (hub, second)]

    async with hub.plane.controller_manager(), second.plane.controller_manager():
        await hub.delete(MCCM, REF, propagationPolicy="Orphan")
        await hub.until_gone(MCCM, REF)
        await east.start()
        await second.until_gone(MCCM, REF)
        await hub.until_gone("Delivery", delivery_ref("east"))

    for cluster, before in zip((hub, second), children, strict=True):
        kept = await cluster.get("ConfigMap", REF)
        assert (uid(kept), kept["metadata"].get("ownerReferences")) == (uid(before), None)


async def test_a_tombstone_has_no_payload_and_waits_for_an_offline_cluster(hub, second, east):
    await east.start()
    await place(hub, "east", labels={"team": "a"})
    await until_state(hub, OK)
    await east.operator.stop()

    await hub.delete(MCCM, REF)

    tombstone = await hub.until(
        "Delivery", delivery_ref("east"), lambda it: it["spec"]["withdrawn"]
    )
    assert "template" not in tombstone["spec"]
    assert not tombstone["spec"]["source"].get("labels")
    assert await hub.get(MCCM, REF) is None
    await east.start()
    await second.until_gone("ConfigMap", REF)
    await hub.until_gone("Delivery", delivery_ref("east"))


async def test_an_edit_of_the_placement_reaches_only_the_clusters_concerned(hub, east, west):
    await asyncio.gather(east.start(), west.start())
    await place(hub, "east", template={"data": {"k": "v1", "old": "x"}})
    await until_state(hub, OK)
    delivered = await hub.get("Delivery", delivery_ref("east"))

    await move(hub, "east", "west")
    await until_state(hub, OK, east=OK, west=OK)
    assert await hub.get("Delivery", delivery_ref("east")) == delivered
    assert "east" not in str((await hub.get("Delivery", delivery_ref("west")))["spec"])

    await edit(hub, data={"old": None})
    await east.cluster.until("ConfigMap", REF, lambda it: it["data"] == {"k": "v1"})
