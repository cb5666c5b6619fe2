"""Several controllers, and strangers, change one object."""

import asyncio
from dataclasses import replace

import pytest

from ocm_async.apis.addon import GROUP
from ocm_async.runtime import Absent, Edit, Update, Watch, changes_in, may
from ocm_async.sandbox import fleet, placements
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.copier import ORIGINALS, add_original, copier, edit_original

REF = "default/a"


def controller(name, intent_for):
    """It runs once, when the original appears, and then only to retry."""

    async def reconcile(ctx):
        if original := ctx.cached(ORIGINALS).get(ctx.key):
            await ctx.converge(await intent_for(original, ctx))

    primary = Watch(ORIGINALS, when=changes_in(lambda it: None))
    needs = [may(ORIGINALS, "patch", "delete")]
    return copier(name=name, primary=primary, watches=[], reconcile=reconcile, needs=needs)


def setting(name, value="set"):
    async def intent_for(original, ctx):
        def edit(current):
            return replace(current, data={**current.data, name: value})

        return Edit(ORIGINALS, original, edit, "test")

    return controller(name, intent_for)


async def data(hub):
    return (await hub.get("ConfigMap", REF))["data"]


async def test_our_own_controllers_never_conflict_on_an_addon(hub, lab):
    await placements.add_placement(hub, "default/all", clusters := [f"c{n}" for n in range(10)])
    names = [f"addon-{number}" for number in range(5)]
    for cluster in clusters:
        await fleet.add_cluster(hub, cluster, annotations={f"{GROUP}/tier": "gold"})
    for name in names:
        await placements.define_addon(hub, name, "default/all")
        for cluster in clusters:
            await fleet.add_addon(hub, f"{cluster}/{name}")

    operator = await lab.start(hub, "--controllers=addon")

    for addon in await hub.all("ManagedClusterAddOn"):
        assert fleet.token_condition(addon)["status"] == "True"
        assert addon["metadata"]["ownerReferences"]
        assert addon["metadata"]["annotations"][f"{GROUP}/tier"] == "gold"
    sent = operator.proxy.seen(r"(?!WATCH|LIST)\w+ .*/(namespaces/c|clustermanagementaddons/)")
    assert [it for it in sent if it.status == 409] == []
    assert len(sent) <= 7 * 50


async def test_edits_that_are_ready_together_go_in_one_request(hub, lab):
    operator = await lab.start(hub, controllers=[setting(name) for name in "xyz"])

    await add_original(hub)
    await operator.idle()

    (request,) = operator.proxy.writes()
    assert request.body["data"] == dict.fromkeys("xyz", "set")
    assert operator.metric("ocm_async_changes_total", result="applied") == 3


@pytest.mark.parametrize("watched", [True, False], ids=["from the cache", "from the server"])
async def test_after_a_foreign_conflict_the_edit_is_applied_to_the_new_version(hub, lab, watched):
    operator = await lab.start(hub, controllers=[setting("x")])
    held = operator.proxy.hang("PATCH", times=1)
    await add_original(hub)
    await eventually(lambda: held.hits)

    with operator.proxy.delaying_watches("NONE" if watched else "WATCH"):
        await edit_original(hub, v="theirs")
        if watched:
            await eventually(operator.caught_up)
        held.end()
        await hub.until("ConfigMap", REF, lambda it: it["data"] == {"v": "theirs", "x": "set"})
    await operator.idle()

    assert [it.status for it in operator.proxy.writes()] == [409, 200]
    assert len(operator.proxy.seen("GET .*/configmaps/a")) == (not watched)
    assert operator.metric("workqueue_retries_total") == 0


async def test_a_refused_edit_fails_no_other(hub, lab):
    operator = await lab.start(hub, controllers=[setting("not/a/key"), setting("x")])

    await add_original(hub)
    await operator.idle()

    assert await data(hub) == {"v": "1", "x": "set"}
    assert operator.metric("controller_runtime_reconcile_errors_total", controller="x") == 0
    assert operator.metric("controller_runtime_reconcile_errors_total") == 1


@pytest.mark.parametrize("rival", ["ours", "foreign"])
@pytest.mark.parametrize("action", ["delete", "update"])
async def test_a_guarded_decision_is_taken_again_and_never_reapplied(hub, lab, action, rival):
    decided, go_on = asyncio.Event(), asyncio.Event()

    async def unless_kept(original, ctx):
        if "keep" in original.data:
            return Absent(ORIGINALS, None, "it is kept")
        decided.set()
        await go_on.wait()
        if action == "delete":
            return Absent(ORIGINALS, original, "test")
        return Update(ORIGINALS, original, replace(original, data={"v": "admitted"}), "test")

    ours = [setting("keep")] if rival == "ours" else []
    operator = await lab.start(hub, controllers=[controller("guarded", unless_kept), *ours])
    await add_original(hub)
    await decided.wait()
    with operator.proxy.delaying_watches():
        if ours:
            await eventually(lambda: operator.metric("ocm_async_changes_total", result="applied"))
        else:
            await edit_original(hub, keep="set")
        go_on.set()
        await eventually(lambda: operator.metric("workqueue_retries_total"))
    await operator.idle()

    assert await data(hub) == {"v": "1", "keep": "set"}
    refused = [it for it in operator.proxy.writes() if it.status == 409]
    assert bool(refused) is (rival == "foreign")
