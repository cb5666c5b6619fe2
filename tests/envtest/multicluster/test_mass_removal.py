"""The agent's delay and brake."""

import shlex

import pytest

from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.command import ocm_async
from tests.envtest.multicluster.wrappers import MCCM, place, until_event, until_state

BRAKE = "--uninstall-brake-clusters=2"
REFS = [f"shop/n{number}" for number in range(4)]


@pytest.fixture
async def placed(hub, east):
    await east.start(BRAKE)
    for ref in REFS:
        await place(hub, "east", ref=ref)
    for ref in REFS:
        await until_state(hub, "Succeeded", ref=ref)
    await east.operator.stop()


pytestmark = pytest.mark.usefixtures("placed")


async def until_held(member, count):
    def held():
        return member.operator.metric("ocm_async_held_uninstalls") == count

    await eventually(held, f"{count} removals to be held")
    await member.operator.idle()


async def kept(cluster):
    """The UIDs of the copies and children that are there and not terminating."""
    found = [
        it["metadata"] for kind in (MCCM, "ConfigMap") for it in await cluster.all(kind, "shop")
    ]
    assert len(found) == 2 * len(REFS)
    return {it["uid"] for it in found if "deletionTimestamp" not in it}


async def delete(hub, refs):
    for ref in refs:
        await hub.delete(MCCM, ref)


async def test_a_wrapper_that_is_back_within_the_delay_keeps_its_copy(hub, east):
    await east.start("--uninstall-delay=999")

    await delete(hub, REFS[:1])
    await east.operator.idle()
    await place(hub, "east", ref=REFS[0])
    await until_state(hub, "Succeeded", ref=REFS[0])

    assert east.operator.proxy.writes() == []


async def test_a_mass_removal_is_held_shown_and_approved(hub, second, east, logs):
    before = await kept(second)
    await delete(hub, REFS[1:])
    await east.start(BRAKE)
    await until_held(east, 3)
    message = (await until_event(second, "UninstallHeld"))["message"]
    assert "3 of this cluster's 4 multiclusterconfigmaps" in message

    await place(hub, "east", ref=REFS[1])
    await until_held(east, 2)
    await east.operator.stop()
    with east.link.outage():
        await east.start(BRAKE)
    await east.until_link(up=True)
    await until_held(east, 2)
    flags = [east.controllers, *east.flags, f"--kubeconfig={second.plane.kubeconfig}"]
    planned = await ocm_async("plan", *flags, "-o", "json")
    assert (planned.status, [it["key"] for it in planned.json()["held"]]) == (1, REFS[2:])

    assert await kept(second) == before

    _, _, _, namespace, annotation, _ = shlex.split(message.partition("To approve it: ")[2])
    key, _, code = annotation.partition("=")
    try:
        await second.annotate("Namespace", namespace, {key: "wrong"})
        assert code in (await until_event(second, "ApprovalIgnored"))["message"]
        await second.annotate("Namespace", namespace, {key: code})
        for ref in REFS[2:]:
            await second.until_gone(MCCM, ref)
    finally:
        await second.annotate("Namespace", namespace, {key: None})  # it outlasts this test
    assert len(await second.all(MCCM)) == 2


async def test_an_admin_cluster_with_no_wrappers_is_doubted_however_few_the_copies(
    hub, second, east
):
    before = await kept(second)
    await delete(hub, REFS)

    await east.start()

    await until_held(east, 4)
    assert await kept(second) == before


async def test_deletions_that_were_seen_are_believed(hub, second, east):
    await east.start()

    await delete(hub, REFS)

    for ref in REFS:
        await second.until_gone("ConfigMap", ref)
