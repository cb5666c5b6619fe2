"""Clusters as Verrazzano left them, and the name that a cluster goes by."""

import pytest

from ocm_async.sandbox.waiting import eventually
from tests.envtest.multicluster.wrappers import (
    COPY,
    FAMILY,
    FINALIZER,
    LONG_AGO,
    MANAGED,
    MCCM,
    MCS,
    ONLY,
    REF,
    SECRETS,
    b64,
    conditions,
    edit,
    enrol,
    place,
    start_admin,
    uid,
    until_event,
    until_state,
    until_value,
    verrazzano_secret,
)

REGISTRATION = "verrazzano-system/verrazzano-cluster-registration"
AGENT = "verrazzano-system/verrazzano-cluster-agent"
HELD = {"finalizers": [FINALIZER]}


def old_status(*clusters):
    said = {"status": "True", "message": "ConfigMap unchanged", "lastTransitionTime": LONG_AGO}
    entry = {"state": "Succeeded", "message": "ConfigMap unchanged", "lastUpdateTime": LONG_AGO}
    return {
        "state": "Pending",
        "conditions": [said | {"type": it} for it in ["DeployFailed", *["DeployComplete"] * 40]],
        "clusters": [entry | {"name": name} for name in clusters],
    }


async def left_behind(cluster, *names, ref=REF, **fields):
    await place(cluster, *names, ref=ref, metadata=HELD, **fields)
    return await cluster.create("ConfigMap", ref, data={"k": "v1"}, labels=MANAGED)


async def register(member):
    kubeconfig = member.kubeconfig.read_text()
    name = {"managed_cluster_name": member.name}
    await verrazzano_secret(member.cluster, "local-registration", managed_cluster_name="local")
    await verrazzano_secret(member.cluster, "cluster-registration", **name)
    await verrazzano_secret(member.cluster, "cluster-agent", **name, admin_kubeconfig=kubeconfig)
    member.controllers, member.flags = FAMILY, []


async def test_a_managed_cluster_is_taken_over_with_no_flags(hub, second, east):
    await register(east)
    await place(hub, "east", status=old_status("east", "retired"))
    child = await left_behind(second, "east", labels=MANAGED, status=old_status("east"))
    await left_behind(second, "east", ref="shop/orphan", labels=MANAGED)
    await left_behind(second, "east", ref="shop/stuck", labels=MANAGED)
    await second.delete(MCCM, "shop/stuck")
    await place(second, "east", kind=MCS, ref="shop/unmarked", template={})

    await east.start()

    original = await until_state(hub, "Succeeded", east="Succeeded")
    assert conditions(original)[:2] == [("DeployFailed", "False"), ("DeployComplete", "True")]
    copy = await second.until(MCCM, REF, lambda it: it["metadata"]["labels"] == MANAGED | COPY)
    adopted = await second.until("ConfigMap", REF, lambda it: it["metadata"]["ownerReferences"])
    assert uid(adopted) == uid(child)
    assert adopted["metadata"]["ownerReferences"][0]["uid"] == uid(copy)
    await second.until_gone(MCCM, "shop/stuck")
    assert await second.get("ConfigMap", "shop/stuck") is None
    assert (await until_event(second, "NoDelivery"))["involvedObject"]["name"] == "orphan"
    assert await second.get("ConfigMap", "shop/orphan")
    event = await until_event(second, "NotFromAdmin")
    assert event["involvedObject"]["name"] == "unmarked"
    assert await second.get("Secret", "shop/unmarked")


async def test_uninstalling_verrazzano_afterwards_deletes_nothing(hub, second, east):
    await register(east)
    await east.start()
    await place(hub, "east")
    await place(second, "east", ref="shop/home-made")
    await until_state(hub, "Succeeded")
    await until_state(second, "Succeeded", ref="shop/home-made")

    for ref in (AGENT, REGISTRATION):
        await second.delete("Secret", ref)

    await until_event(second, "UnknownCluster")
    await east.operator.idle()
    assert not east.operator.proxy.seen("DELETE")
    assert len(await second.all("ConfigMap", "shop")) == 2


async def test_a_child_of_verrazzano_is_kept_whatever_this_cluster_is_called(hub, lab):
    child = await left_behind(hub, "east")

    await lab.start(hub, ONLY, "--cluster-name=eats")

    assert "set --cluster-name" in (await until_event(hub, "UnknownCluster"))["message"]
    assert await hub.get("ConfigMap", REF) == child


async def test_an_unmarked_copy_of_a_secret_is_adopted_by_its_template(hub, second, lab):
    east = await enrol(lab, hub, second, "east", reconciler=SECRETS)
    template = {"data": {"k": b64("v1")}}
    await place(hub, "east", "west", kind=MCS, template=template)
    copy = await place(second, "east", "west", kind=MCS, template=template)
    await start_admin(lab, hub, reconciler=SECRETS)

    await east.start()

    await until_state(hub, "Pending", kind=MCS, east="Succeeded", west="Pending")
    adopted = await second.get(MCS, REF)
    assert (uid(adopted), adopted["metadata"]["labels"]) == (uid(copy), COPY)


async def test_an_unreadable_name_changes_nothing_and_a_new_name_removes_nothing(hub, lab):
    await verrazzano_secret(hub, "cluster-registration", managed_cluster_name="east")
    await place(hub, "east")
    await place(hub, "west", ref="shop/other")
    operator = await lab.start(hub, ONLY)
    await until_state(hub, "Succeeded")
    await operator.idle()
    operator.proxy.requests.clear()

    await hub.patch("Secret", REGISTRATION, {"data": None})
    assert "name is unknown" in (await until_event(hub, "ReconcileFailed"))["message"]
    assert operator.proxy.writes() == []

    await hub.patch("Secret", REGISTRATION, {"data": {"managed-cluster-name": b64("west")}})
    await until_value(hub, "v1", "shop/other")
    await until_event(hub, "UnknownCluster")
    assert await hub.get("ConfigMap", REF)


async def test_nothing_happens_while_the_name_may_not_be_read(hub, lab):
    await verrazzano_secret(hub, "cluster-registration", managed_cluster_name="east")
    await left_behind(hub, "east")
    proxy = await lab.proxy(hub)
    fault = proxy.fail(
        "LIST .*/secrets", 500, when=lambda seen: "cluster-registration" in str(seen.query)
    )

    operator = await lab.start(hub, ONLY, proxy=proxy, wait=False)
    await eventually(lambda: fault.hits > 2)
    assert (await operator.fetch("/readyz"))[0] == 503
    assert proxy.writes() == []

    fault.end()
    await until_state(hub, "Succeeded")


@pytest.mark.parametrize("key", ["admin-kubeconfig", "config"])
async def test_a_kubeconfig_secret_of_any_name_is_followed(hub, second, east, key):
    suffix = "/config" if key == "config" else ""
    east.flags = ["--cluster-name=east", f"--admin-kubeconfig-secret=shop/admin{suffix}"]
    await place(hub, "east")
    await east.start()
    await east.until_link(up=False, cause="there is no Secret shop/admin")

    expired = hub.plane.kubeconfig_text("expired", east.link.url)
    await second.create("Secret", "shop/admin", data={key: b64(expired)})
    await eventually(lambda: 401 in {seen.status for seen in east.link.requests})
    await second.patch("Secret", "shop/admin", {"data": {key: b64(east.kubeconfig.read_text())}})

    await until_state(hub, "Succeeded")
    await edit(hub, data={"k": "v2"})
    await until_value(second, "v2")


async def test_an_agent_does_not_pass_for_the_admin_cluster(hub, east):
    east.flags.remove("--cluster-name=east")
    await place(hub, "local")

    await east.start()

    await east.until_link(up=False, cause="cannot be called local; set --cluster-name")
    assert not east.link.requests
