"""Nothing is lost when the admin cluster, or the way to it, fails."""

import pytest

from ocm_async.sandbox.waiting import eventually
from tests.envtest.multicluster.wrappers import (
    MCCM,
    REF,
    Access,
    edit,
    enrol,
    move,
    place,
    until_message,
    until_state,
    until_value,
)


async def synced(hub, member, *refs):
    await member.start()
    for ref in refs or [REF]:
        await place(hub, member.name, ref=ref)
        await until_state(hub, "Succeeded", ref=ref)
    await member.operator.idle()
    member.operator.proxy.requests.clear()


async def test_what_happened_during_an_outage_is_caught_up_with(hub, second, east):
    await synced(hub, east, REF, "shop/deleted")

    with east.link.outage():
        await east.until_link(up=False)
        await hub.delete(MCCM, "shop/deleted")
        await place(hub, "east", ref="shop/new")
        await second.patch("ConfigMap", REF, {"data": {"k": "tampered"}})
        await until_message(second, "east", "ConfigMap updated")
        assert await second.get("ConfigMap", "shop/deleted")

    await second.until_gone("ConfigMap", "shop/deleted")
    await until_state(hub, "Succeeded", ref="shop/new")
    await until_message(hub, "east", "ConfigMap updated")


@pytest.mark.parametrize("status", [401, 403, 404])
async def test_a_refusal_by_the_admin_deletes_nothing(hub, east, status):
    await synced(hub, east)

    east.link.fail("", status, message="not for you")
    east.link.cut()
    await east.until_link(up=False, cause="not for you")
    await east.operator.idle()
    assert east.operator.proxy.writes() == []

    await east.operator.stop()
    await east.start()
    await east.until_link(up=False)
    assert east.operator.proxy.writes() == []


async def test_a_namespace_without_rights_holds_up_no_other(hub, second, east):
    await second.create("Namespace", "bar", labels={"verrazzano-managed": "true"})
    await place(hub, "east", ref="bar/settings")

    await synced(hub, east)
    await east.until_link(up=False, cause='in the namespace "bar"')

    await east.access.bind("bar")
    await until_state(hub, "Succeeded", ref="bar/settings")
    await east.until_link(up=True)


async def test_rights_that_narrow_to_one_namespace_are_made_do_with(hub, third, west):
    await synced(hub, west, REF, "shop/deleted")
    await west.access.bind("shop")
    refusal = west.link.fail("(LIST|WATCH) /apis/[^/]+/v1alpha1/multicluster", 403)
    listing = west.link.hang("LIST .*/namespaces/shop/")
    west.link.cut()
    await eventually(lambda: refusal.hits and listing.hits)

    await hub.delete(MCCM, "shop/deleted")  # no watch will ever tell of this
    listing.end()

    await third.until_gone("ConfigMap", "shop/deleted")
    await edit(hub, data={"k": "v2"})
    await until_value(third, "v2")


async def test_a_lagging_watch_deletes_nothing(hub, second, east):
    await east.start()

    with east.link.delaying_watches():
        original = await place(hub, "east")
        labels = {"ocm-async.io/copy": "true"}
        await second.create(MCCM, REF, spec=original["spec"], labels=labels)
        await eventually(lambda: [it for it in east.link.seen("GET .*/settings$") if it.status])

    await until_state(hub, "Succeeded")
    assert not east.operator.proxy.seen("DELETE")


async def test_a_pause_that_the_watch_has_yet_to_bring_keeps_the_copy(hub, second, east):
    await synced(hub, east)
    confirming = east.link.hang("GET .*/settings$", times=1)
    await move(hub, "west")
    await eventually(lambda: confirming.hits)

    with east.link.delaying_watches():
        await hub.annotate(MCCM, REF, {"ocm-async.io/paused": "true"})
        east.link.requests.clear()
        confirming.end()
        await eventually(lambda: east.link.seen("GET .*/settings$"))  # it asks again

    await east.operator.idle()
    assert await second.get("ConfigMap", REF)
    assert not east.operator.proxy.seen("DELETE")


async def test_a_report_is_pushed_until_it_holds(hub, east):
    await east.start()
    fault = east.link.fail("PUT", 500, times=3)

    await place(hub, "east")

    await until_state(hub, "Succeeded")
    assert fault.hits == 3


async def test_a_rewritten_kubeconfig_file_is_taken_up(hub, second, east):
    await synced(hub, east)

    east.kubeconfig.write_text("not: [a kubeconfig")
    await east.until_link(up=False, cause="--admin-kubeconfig")
    await edit(hub, data={"k": "v2"})
    access = await Access(hub).create()
    await access.bind("shop")
    east.kubeconfig.write_text(hub.plane.kubeconfig_text(access.token, east.link.url))

    await until_value(second, "v2")
    assert east.link.requests[-1].authorization == f"Bearer {access.token}"
    assert not east.operator.proxy.seen("DELETE")


async def test_a_name_that_tls_refuses_takes_down_only_the_link(east):
    await east.start()
    sound = east.kubeconfig.read_text()

    east.kubeconfig.write_text(sound.replace("server:", "tls-server-name: a..b\n    server:"))
    await east.until_link(up=False, cause="tls-server-name")

    east.kubeconfig.write_text(sound)
    await east.until_link(up=True)


async def test_a_kubeconfig_that_leads_to_this_cluster_changes_no_wrapper(hub, lab, logs):
    member = await (await enrol(lab, hub, hub, "east")).start()

    # The agent then hears of the original before its own cache shows that it is a local one.
    with member.operator.proxy.delaying_watches():
        await place(hub, "east")
        await eventually(
            lambda: "this very cluster" in str(logs) or member.operator.proxy.seen("PATCH")
        )
    await member.operator.idle()

    assert "labels" not in (await hub.get(MCCM, REF))["metadata"]
    assert "the admin kubeconfig leads to this very cluster" in str(logs)
