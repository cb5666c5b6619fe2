import pytest
from aiohttp import web

from ocm_async.apis.addon import GROUP, LIFECYCLE
from ocm_async.apis.cluster import PLACEMENT_LABEL
from ocm_async.sandbox.fleet import add_addon, add_cluster, set_driver, until_token_ready
from ocm_async.sandbox.placements import (
    add_placement,
    clusters_with,
    decide,
    define_addon,
    strategy,
    until_installed,
)
from ocm_async.sandbox.waiting import eventually
from tests.envtest.addon.helpers import until_events
from tests.envtest.harness.command import ocm_async

ONLY, SOON, NEVER = "--controllers=addon-install", "--uninstall-delay=0.01", "--uninstall-delay=999"
MCA, CMA, PLACEMENT = "ManagedClusterAddOn", "ClusterManagementAddOn", "default/all"
HOSTING = f"{GROUP}/hosting-cluster-name"
FINALIZER = {"metadata": {"finalizers": ["example.com/hold"]}}


async def installed_on(hub, lab, clusters, *flags):
    for cluster in clusters:
        await add_cluster(hub, cluster)
    await define_addon(hub, "logs", PLACEMENT)
    await add_placement(hub, PLACEMENT, clusters)
    operator = await lab.start(hub, ONLY, *flags)
    assert await clusters_with(hub, "logs") == clusters
    operator.proxy.requests.clear()
    return operator


def passes(operator):
    return operator.metric("controller_runtime_reconcile_total")


async def test_a_decision_becomes_a_whole_addon_in_one_write(any_hub, lab):
    await add_cluster(any_hub, "c1", annotations={HOSTING: "host", "example.com/x": "y"})
    definition = await define_addon(any_hub, "logs", PLACEMENT)
    operator = await lab.start(any_hub, "--controllers=addon", SOON)

    await add_placement(any_hub, PLACEMENT, ["c1"])
    await operator.idle()

    (request,) = operator.proxy.writes()
    metadata = (await any_hub.get(MCA, "c1/logs"))["metadata"]
    assert (request.verb, request.body["spec"]) == ("POST", {})
    assert metadata["annotations"].keys() == {HOSTING, "ocm-async.io/synced-annotations"}
    assert metadata["ownerReferences"] == [
        {
            "apiVersion": definition["apiVersion"],
            "kind": CMA,
            "name": "logs",
            "uid": definition["metadata"]["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
    ]

    await set_driver(any_hub, "c1/logs", "token")
    await until_token_ready(any_hub, "c1/logs")
    await decide(any_hub, PLACEMENT, [])
    await any_hub.until_gone("ServiceAccount", "c1/logs-agent")
    assert (
        operator.proxy.seen("DELETE .*/logs$")[-1].body["preconditions"]["uid"] == metadata["uid"]
    )


async def test_it_follows_placements_and_decisions(hub, lab):
    operator = await installed_on(hub, lab, ["c1", "c2"], SOON, "--uninstall-brake-clusters=10")
    await add_cluster(hub, "c3")
    await operator.idle()
    await add_addon(hub, "c3/other", driver=None)

    await add_addon(hub, "c3/logs", driver=None)
    await until_installed(hub, "logs", ["c1", "c2"])

    await hub.delete(MCA, "c1/logs")
    await until_installed(hub, "logs", ["c1", "c2"])

    await add_placement(hub, "default/more", ["c2", "c3"])
    await hub.patch(CMA, "logs", {"spec": strategy(PLACEMENT, "default/more")})
    await until_installed(hub, "logs", ["c1", "c2", "c3"])

    await hub.patch(CMA, "logs", {"spec": strategy("default/more")})
    await until_installed(hub, "logs", ["c2", "c3"])

    await decide(hub, "default/more", ["c2"])
    await until_installed(hub, "logs", ["c2"])
    assert await hub.get(MCA, "c3/other")


async def test_manual_unmanaged_and_terminating_definitions_are_left_alone(hub, lab):
    for cluster in ("c1", "c2"):
        await add_cluster(hub, cluster)
    await add_placement(hub, PLACEMENT, ["c1"])
    await define_addon(hub, "manual")
    await define_addon(hub, "own", PLACEMENT, annotations={LIFECYCLE: "self"})
    await define_addon(hub, "going", PLACEMENT)
    await hub.delete(CMA, "going", propagationPolicy="Foreground")
    await define_addon(hub, "logs", PLACEMENT)
    for name in ("manual", "own", "going", "undefined", "logs"):
        await add_addon(hub, f"c2/{name}", driver=None)

    operator = await lab.start(hub, ONLY, SOON)
    await until_installed(hub, "logs", ["c1"])
    await hub.patch(CMA, "logs", {"spec": strategy()})
    await operator.idle()

    assert [each.verb for each in operator.proxy.writes()] == ["POST", "DELETE"]
    assert len(await hub.all(MCA)) == 5


async def test_a_cluster_that_moves_between_decisions_keeps_its_addon(hub, lab):
    operator = await installed_on(hub, lab, ["c1"], NEVER)

    await decide(hub, PLACEMENT, [])
    await operator.idle()
    await decide(hub, PLACEMENT, ["c1"], part=2)
    await operator.idle()

    assert operator.proxy.seen("(?!WATCH)") == []


async def test_nothing_is_removed_unless_a_live_read_agrees(hub, lab):
    operator = await installed_on(hub, lab, ["c1", "c2"], SOON)
    fault = operator.proxy.fail("LIST .*/placementdecisions", 500)

    await decide(hub, PLACEMENT, [])
    await eventually(lambda: fault.hits >= 2)
    assert operator.proxy.writes() == []

    with operator.proxy.delaying_watches("WATCH .*/placementdecisions"):
        await decide(hub, PLACEMENT, ["c1"], part=2)
        fault.end()
        await until_installed(hub, "logs", ["c1"])
    await operator.idle()
    assert len(operator.proxy.writes()) == 1


@pytest.mark.parametrize("count", [1, 12, 120])
async def test_a_removal_takes_the_same_few_requests_with_any_number_of_placements(hub, lab, count):
    operator = await installed_on(hub, lab, ["c1", "c2"], SOON)
    more = [f"{('default', 'c1')[number % 2]}/more-{number}" for number in range(count - 1)]
    for ref in more:
        await add_placement(hub, ref, ["c2"])
    await hub.patch(CMA, "logs", {"spec": strategy(PLACEMENT, *more)})
    await operator.idle()

    await decide(hub, PLACEMENT, ["c2"])
    await until_installed(hub, "logs", ["c2"])
    await operator.idle()

    sent = operator.proxy.seen("(?!WATCH|POST .*/events)")
    assert [it.verb for it in sent] == ["GET", "LIST", "LIST", "GET", "DELETE"]


async def test_a_switch_to_manual_that_the_watch_has_not_shown_stops_a_removal(hub, lab):
    operator = await installed_on(hub, lab, ["c1"], SOON)

    with operator.proxy.delaying_watches("WATCH .*/clustermanagementaddons"):
        await hub.patch(CMA, "logs", {"spec": strategy()})
        await decide(hub, PLACEMENT, [])
        await eventually(lambda: operator.proxy.seen("GET .*/clustermanagementaddons/logs"))
    await operator.idle()

    assert operator.proxy.writes() == []


async def test_an_unreadable_decision_stops_removals_but_not_installs(hub, lab, logs):
    await (await installed_on(hub, lab, ["c1"], SOON)).stop()
    await add_cluster(hub, "c2")
    await decide(hub, PLACEMENT, ["c2"], part=2)

    async def garble(request, seen):  # OCM's own schema would refuse such an object
        listed = await hub.client.get(seen.path)
        listed["items"][0]["status"]["decisions"] = "c1"
        return web.json_response(listed)

    proxy = await lab.proxy(hub)
    proxy.inject("LIST .*/placementdecisions", garble, times=1)
    await lab.start(hub, ONLY, SOON, proxy=proxy)

    assert await clusters_with(hub, "logs") == ["c1", "c2"]
    assert "PlacementDecision default/all-decision-1 is unreadable" in str(logs)

    await decide(hub, PLACEMENT, [])
    await until_installed(hub, "logs", ["c2"])


async def test_a_terminating_addon_is_neither_deleted_again_nor_created_over(hub, lab):
    operator = await installed_on(hub, lab, ["c1"], SOON)
    first = await hub.patch(MCA, "c1/logs", FINALIZER)
    await operator.idle()

    await decide(hub, PLACEMENT, [])
    await hub.until(MCA, "c1/logs", lambda it: it["metadata"]["deletionTimestamp"])
    await hub.annotate(CMA, "logs", {f"{GROUP}/wake": "up"})
    await operator.idle()
    await decide(hub, PLACEMENT, ["c1"])
    await operator.idle()
    assert [each.verb for each in operator.proxy.writes()] == ["DELETE"]

    await hub.patch(MCA, "c1/logs", {"metadata": {"finalizers": []}})
    await hub.until(MCA, "c1/logs", lambda it: it["metadata"]["uid"] != first["metadata"]["uid"])


async def test_deleting_the_definition_leaves_its_addons_to_the_garbage_collector(hub, lab):
    operator = await installed_on(hub, lab, ["c1", "c2"], SOON)
    await hub.delete(CMA, "logs", propagationPolicy="Foreground")
    await operator.idle()

    async with hub.plane.controller_manager():
        await hub.until_gone(CMA, "logs")
        await until_installed(hub, "logs", [])
    await operator.idle()

    assert operator.proxy.writes() == []


async def test_status_updates_start_no_pass(hub, lab):
    operator = await installed_on(hub, lab, ["c1"])
    before = passes(operator)

    await set_driver(hub, "c1/logs", "token")
    await hub.patch_status(CMA, "logs", {"installProgressions": []})
    await hub.patch_status("Placement", PLACEMENT, {"decisionGroups": []})
    await hub.label("ManagedCluster", "c1", {"a": "b"})
    await operator.idle()

    assert passes(operator) == before


async def test_losing_the_race_to_create_is_no_error(hub, lab):
    operator = await installed_on(hub, lab, [])
    await add_cluster(hub, "c1")
    await operator.idle()

    with operator.proxy.delaying_watches("WATCH .*/managedclusteraddons"):
        theirs = await add_addon(hub, "c1/logs", driver=None)
        await decide(hub, PLACEMENT, ["c1"])
        await eventually(lambda: operator.proxy.seen("GET .*/managedclusteraddons/logs"))
    await operator.idle()

    assert await hub.get(MCA, "c1/logs") == theirs
    assert operator.metric("controller_runtime_reconcile_errors_total") == 0


async def test_failing_clusters_hold_up_no_other_and_are_not_hammered(hub, lab, logs):
    operator = await installed_on(hub, lab, ["old"], SOON)
    for cluster in ("forbidden", "terminating", "well"):
        await add_cluster(hub, cluster)
    await hub.delete("Namespace", "terminating")
    await hub.create("ManagedCluster", "homeless", spec={"hubAcceptsClient": True})
    operator.proxy.fail("POST .*/forbidden/", 403, headers={"Retry-After": "300"})
    await operator.idle()

    await decide(hub, PLACEMENT, ["forbidden", "homeless", "terminating", "unknown", "well"])
    await until_installed(hub, "logs", ["well"])
    await eventually(lambda: "cannot install on unknown" in str(logs))

    await add_cluster(hub, "unknown")
    await hub.ensure_namespace("homeless")
    await until_installed(hub, "logs", ["homeless", "unknown", "well"])
    assert len(operator.proxy.seen("POST .*/forbidden/")) == 1


async def test_a_paused_cluster_is_skipped_until_the_pause_ends(hub, lab):
    operator = await installed_on(hub, lab, ["c1"], SOON)
    await add_cluster(hub, "c2")
    await add_cluster(hub, "c3", annotations={"ocm-async.io/paused": "true"})
    await operator.idle()

    await decide(hub, PLACEMENT, ["c2", "c3"])
    await until_installed(hub, "logs", ["c2"])

    await hub.annotate("ManagedCluster", "c3", {"ocm-async.io/paused": None})
    await until_installed(hub, "logs", ["c2", "c3"])


@pytest.mark.parametrize("lagging", ["NONE", "WATCH .*/managedclusters"], ids=["seen", "lagging"])
async def test_a_terminating_cluster_does_not_get_its_addons_back(hub, lab, lagging):
    operator = await installed_on(hub, lab, ["c1"], SOON)
    await hub.patch("ManagedCluster", "c1", FINALIZER)
    await operator.idle()
    before = passes(operator)

    with operator.proxy.delaying_watches(lagging):
        await hub.delete("ManagedCluster", "c1")
        await hub.delete(MCA, "c1/logs")
        await eventually(lambda: passes(operator) > before)
    await operator.stop()

    assert operator.proxy.writes() == (await lab.start(hub, ONLY)).proxy.writes() == []


async def test_a_placement_that_comes_back_undecided_uninstalls_nothing(hub, lab):
    await (await installed_on(hub, lab, ["c1", "c2"], SOON)).stop()
    await hub.delete("PlacementDecision", f"{PLACEMENT}-decision-1")
    labels = {PLACEMENT_LABEL: "all"}

    operator = await lab.start(hub, ONLY, SOON, "--no-uninstall-brake")
    await until_events(hub, "PlacementUndecided")
    await hub.create("PlacementDecision", f"{PLACEMENT}-decision-1", labels=labels)
    await operator.idle()
    planned = await ocm_async("plan", ONLY, f"--kubeconfig={hub.plane.kubeconfig}")
    assert (planned.status, operator.proxy.writes()) == (0, [])
    assert "Placement default/all has not been decided yet" in planned.out

    # All that the scheduler writes when it chooses nothing.
    verdict = {"type": "PlacementSatisfied", "status": "False", "reason": "NoManagedClusterMatched"}
    verdict |= {"message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    await hub.patch_status("Placement", PLACEMENT, {"conditions": [verdict]})
    await until_installed(hub, "logs", [])


async def test_a_misspelt_placement_is_named_and_holds_even_one_uninstall(hub, lab):
    await installed_on(hub, lab, ["c1"], SOON)

    await hub.patch(CMA, "logs", {"spec": strategy("default/al")})

    for reason in ("PlacementNotFound", "UninstallHeld"):
        (event,) = await until_events(hub, reason)
        assert "Placement default/al does not exist" in event["message"]
    planned = await ocm_async("plan", f"--kubeconfig={hub.plane.kubeconfig}")
    assert "Warnings:\n  addon-install logs: Placement default/al does not exist" in planned.out
    assert await clusters_with(hub, "logs") == ["c1"]


async def test_an_addon_that_is_back_before_its_cluster_is_held(hub, lab):
    await installed_on(hub, lab, [], SOON)
    await hub.ensure_namespace("c1")

    await add_addon(hub, "c1/logs", driver=None)

    (event,) = await until_events(hub, "UninstallHeld")
    assert "ManagedCluster c1 does not exist" in event["message"]
