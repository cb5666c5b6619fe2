"""The delay and the brake, which the admin cluster applies before it writes a tombstone."""

import shlex

import pytest

from ocm_async.sandbox.waiting import eventually
from tests.envtest.multicluster.wrappers import (
    MCCM,
    admit,
    command,
    delivery_ref,
    move,
    place,
    start_admin,
    until_event,
    until_state,
)

BRAKE = "--uninstall-brake-clusters=2"
REFS = [f"shop/n{number}" for number in range(4)]


@pytest.fixture(autouse=True)
async def placed(hub, admin_operator, east):
    """On east, and on north, which has no agent."""
    await admit(hub, "north", "shop")
    await east.start()
    for ref in REFS:
        await place(hub, "east", "north", ref=ref)
    for ref in REFS:
        await until_state(hub, "Pending", ref=ref, east="Succeeded")
    await admin_operator.stop()
    east.operator.proxy.requests.clear()


async def until_held(operator, count):
    await eventually(lambda: operator.metric("ocm_async_held_uninstalls") == count, "the hold")
    await operator.idle()


async def kept(cluster):
    """The UIDs of the copies and children that are there and not terminating."""
    found = [
        it["metadata"] for kind in (MCCM, "ConfigMap") for it in await cluster.all(kind, "shop")
    ]
    assert len(found) == 2 * len(REFS)
    return {it["uid"] for it in found if "deletionTimestamp" not in it}


async def tombstones(hub):
    return [it for it in await hub.all("Delivery") if "withdrawn" in it["spec"]]


async def delete(hub, refs):
    for ref in refs:
        await hub.delete(MCCM, ref)


async def test_a_source_that_is_back_within_the_delay_keeps_its_copy(hub, lab, east):
    operator = await start_admin(lab, hub, "--uninstall-delay=999")

    await delete(hub, REFS[:1])
    await operator.idle()
    await place(hub, "east", "north", ref=REFS[0])
    await until_state(hub, "Pending", ref=REFS[0], east="Succeeded")

    assert east.operator.proxy.writes() == []


async def test_a_mass_removal_is_held_shown_and_approved_once_for_all(hub, second, lab):
    before = await kept(second)
    for ref in REFS[1:]:
        await move(hub, "local", ref=ref)
    operator = await start_admin(lab, hub, BRAKE)
    await until_held(operator, 3)
    message = (await until_event(hub, "UninstallHeld"))["message"]
    assert "3 multiclusterconfigmaps from east, north" in message

    await move(hub, "east", "north", ref=REFS[1])
    await until_held(operator, 2)
    await operator.stop()
    await until_held(await start_admin(lab, hub, BRAKE), 2)
    planned = await command(hub, "plan", "--controllers=multicluster", "-o", "json")
    assert (planned.status, [it["key"] for it in planned.json()["held"]]) == (1, REFS[2:])
    waited = await command(hub, "status", f"mccm/{REFS[2]}", "--wait")
    approval = message.partition("To approve it: ")[2]
    assert (waited.status, f"east, north: {approval}" in waited.out) == (1, True)
    assert (await kept(second), await tombstones(hub)) == (before, [])

    _, _, _, namespace, annotation, _ = shlex.split(approval)
    key, _, code = annotation.partition("=")
    await hub.annotate("Namespace", namespace, {key: "wrong"})
    assert code in (await until_event(hub, "ApprovalIgnored"))["message"]
    await hub.annotate("Namespace", namespace, {key: code})
    for ref in REFS[2:]:
        await second.until_gone(MCCM, ref)
        await hub.until(
            "Delivery", delivery_ref("north", ref=ref), lambda it: it["spec"]["withdrawn"]
        )
    assert len(await second.all(MCCM)) == 2


async def test_deletions_one_by_one_add_up(hub, second, lab):
    operator = await start_admin(lab, hub, BRAKE)
    for ref in REFS[:2]:
        await delete(hub, [ref])
        await second.until_gone("ConfigMap", ref)

    await delete(hub, REFS[2:3])

    await until_held(operator, 1)
    assert await second.get("ConfigMap", REFS[2])


async def test_a_source_that_was_not_seen_deleted_is_doubted_however_few(hub, second, lab):
    before = await kept(second)
    await delete(hub, REFS[:1])

    await until_held(await start_admin(lab, hub), 1)

    assert (await kept(second), await tombstones(hub)) == (before, [])


async def test_deletions_that_were_seen_are_believed(hub, second, lab):
    await start_admin(lab, hub)

    await delete(hub, REFS)

    for ref in REFS:
        await second.until_gone("ConfigMap", ref)
