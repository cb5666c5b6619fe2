"""An outage or a slip uninstalls nothing, with the brake's default limits."""

import time

import pytest
import yaml

from ocm_async.apis.cluster import GROUP
from ocm_async.sandbox.fleet import add_cluster
from ocm_async.sandbox.placements import (
    add_placement,
    clusters_with,
    decide,
    define_addon,
    strategy,
    until_installed,
)
from ocm_async.sandbox.waiting import eventually
from tests.envtest.addon.helpers import until_events, until_put_off
from tests.envtest.addon.test_mass_uninstall import approve, commands, until_held
from tests.envtest.harness.command import ocm_async
from tests.envtest.template.deploying import stated

ONLY, SOON = "--controllers=addon-install", "--uninstall-delay=0.01"
CMA, CLUSTER, PLACEMENT = "ClusterManagementAddOn", "ManagedCluster", "default/all"
AVAILABLE = "ManagedClusterConditionAvailable"


def names(count):
    return [f"c{number}" for number in range(count)]


async def installed_on(hub, lab, count, *flags):
    for cluster in names(count):
        await add_cluster(hub, cluster)
    await define_addon(hub, "logs", PLACEMENT)
    await add_placement(hub, PLACEMENT, names(count))
    return await lab.start(hub, ONLY, *(flags or [SOON]))


async def schedule(hub, clusters, reason="AllDecisionsScheduled", misconfigured=""):
    """In the order of OCM's scheduler: the decisions, and then the Placement's status."""
    await decide(hub, PLACEMENT, clusters)
    conditions = [
        stated("PlacementSatisfied", str(bool(clusters))) | {"reason": reason, "message": "why"},
        stated("PlacementMisconfigured", str(bool(misconfigured))) | {"message": misconfigured},
    ]
    status = {"numberOfSelectedClusters": len(clusters), "conditions": conditions}
    await hub.patch_status("Placement", PLACEMENT, status)


async def set_available(hub, cluster, status):
    await hub.patch_status(CLUSTER, cluster, {"conditions": [stated(AVAILABLE, status)]})


async def set_taint(hub, cluster, key):
    taint = {"key": f"{GROUP}/{key}", "effect": "NoSelect", "timeAdded": "2026-01-01T00:00:00Z"}
    await hub.patch(CLUSTER, cluster, {"spec": {"taints": [taint] if key else None}})


async def command(hub, *words):
    return await ocm_async(*words, f"--kubeconfig={hub.plane.kubeconfig}")


async def test_clusters_that_are_cut_off_lose_nothing_and_the_reports_show_them(hub, lab):
    operator = await installed_on(hub, lab, 4)
    await set_available(hub, "c0", "Unknown")
    await set_available(hub, "c1", "False")
    await set_taint(hub, "c2", "unreachable")
    await set_taint(hub, "c3", "unavailable")
    await operator.idle()

    await schedule(hub, [], "NoManagedClusterMatched")

    await until_events(hub, "UninstallDeferred")
    status = await command(hub, "status", "logs", "-o", "json")
    [addon] = status.json()["addons"]
    assert (addon["deferred"], addon["held"], addon["counts"]["offline"]) == (names(4), [], 4)
    assert "an offline cluster keeps the add-on" in addon["notes"][-1]
    explained = await command(hub, "explain", "c2", "logs", "-o", "json")
    assert explained.json()["cause"] == "UninstallDeferred"
    planned = await command(hub, "plan", ONLY)
    assert (planned.status, "a cluster keeps the add-on" in planned.out) == (0, True)
    await operator.stop()
    restarted = await lab.start(hub, ONLY, SOON)
    assert operator.proxy.seen("DELETE") == restarted.proxy.writes() == []
    assert restarted.metric("ocm_async_held_uninstalls") == 0


async def test_the_delay_starts_again_when_the_cluster_is_back(hub, lab):
    operator = await installed_on(hub, lab, 2, "--uninstall-delay=2")
    await set_taint(hub, "c0", "unreachable")
    await operator.idle()
    await schedule(hub, [], "NoManagedClusterMatched")
    await until_installed(hub, "logs", ["c0"])  # so a whole delay has passed

    back = time.monotonic()
    await set_taint(hub, "c0", None)

    await until_installed(hub, "logs", [])
    assert time.monotonic() - back >= 1.99


async def test_deferred_removals_do_not_count_towards_the_brake(hub, lab):
    operator = await installed_on(hub, lab, 6)
    for cluster in names(4):
        await set_available(hub, cluster, "Unknown")
    await operator.idle()

    await schedule(hub, ["c5"])

    await until_installed(hub, "logs", [*names(4), "c5"])


async def test_an_outage_that_the_watch_has_not_shown_stops_a_removal(hub, lab):
    operator = await installed_on(hub, lab, 1)

    with operator.proxy.delaying_watches("WATCH .*/managedclusters"):
        await set_taint(hub, "c0", "unreachable")
        await schedule(hub, [], "NoManagedClusterMatched")
        await eventually(lambda: operator.proxy.seen("GET .*/managedclusters/c0"))
        await until_put_off(operator)
    await operator.idle()

    assert operator.proxy.seen("DELETE") == []


async def test_an_offline_cluster_that_is_being_deleted_loses_the_addon(hub, lab):
    operator = await installed_on(hub, lab, 2)
    await hub.patch(CLUSTER, "c0", {"metadata": {"finalizers": ["example.com/hold"]}})
    await set_available(hub, "c0", "Unknown")
    await operator.idle()
    await schedule(hub, ["c1"])
    await until_events(hub, "UninstallDeferred")

    await hub.delete(CLUSTER, "c0")

    await until_installed(hub, "logs", ["c1"])


@pytest.mark.parametrize("size", [1, 8])
async def test_a_placement_that_is_deleted_but_still_named_is_held(hub, lab, logs, size):
    operator = await installed_on(hub, lab, size)

    await hub.delete("Placement", PLACEMENT)

    await until_held(operator, size)
    assert await clusters_with(hub, "logs") == names(size)
    await approve(hub, commands(logs)[-1])
    await until_installed(hub, "logs", [])


@pytest.mark.parametrize(
    ("reason", "size"),
    [
        ("NoManagedClusterMatched", 8),
        ("NoManagedClusterMatched", 3),
        ("NoManagedClusterSetBindings", 8),
        ("NoManagedClusterSetBindings", 1),
    ],
)
async def test_a_misspelt_label_or_a_deleted_binding_is_held(hub, lab, reason, size):
    operator = await installed_on(hub, lab, size)
    await schedule(hub, names(size))
    await operator.idle()

    await schedule(hub, [], reason)

    await until_held(operator, size)
    await schedule(hub, names(size))
    await until_held(operator, 0)
    assert operator.proxy.seen("DELETE") == []


@pytest.mark.parametrize(
    ("reason", "misconfigured", "cause"),
    [
        ("NoManagedClusterMatched", '"Notin" is not a valid operator', "Notin"),
        ("NotAllDecisionsScheduled", "", "why"),
    ],
    ids=["misconfigured", "error"],
)
async def test_a_placement_that_cannot_be_scheduled_moves_nothing(
    hub, lab, reason, misconfigured, cause
):
    operator = await installed_on(hub, lab, 2)
    await schedule(hub, names(2))
    await operator.idle()
    operator.proxy.requests.clear()

    await schedule(hub, [], reason, misconfigured)

    await eventually(lambda: _has_event(hub, "PlacementUndecided", cause))
    status = await command(hub, "status", "logs", "--wait")
    assert (status.status, cause in status.out) == (1, True)
    explained = await command(hub, "explain", "c0", "logs", "-o", "json")
    assert explained.json()["cause"] == "Misconfigured"
    assert operator.proxy.writes() == []


async def _has_event(hub, reason, words):
    return any(words in event["message"] for event in await until_events(hub, reason))


async def test_a_limit_that_the_user_has_set_lets_a_small_fleet_go(hub, lab):
    await installed_on(hub, lab, 3, SOON, "--uninstall-brake-clusters=10")

    await schedule(hub, [], "NoManagedClusterMatched")

    await until_installed(hub, "logs", [])


@pytest.mark.parametrize("with_placement", [False, True], ids=["kept", "deleted too"])
async def test_a_placement_that_is_taken_out_of_the_cma_is_uninstalled(hub, lab, with_placement):
    operator = await installed_on(hub, lab, 4)
    await add_placement(hub, "default/one", ["c0"])
    await operator.idle()

    with operator.proxy.delaying_watches():
        await hub.patch(CMA, "logs", {"spec": strategy("default/one")})
        if with_placement:
            await hub.delete("Placement", PLACEMENT)
            await hub.delete("PlacementDecision", f"{PLACEMENT}-decision-1")

    await until_installed(hub, "logs", ["c0"])
    assert operator.metric("ocm_async_held_uninstalls") == 0


async def test_so_it_is_after_downtime_and_the_preview_says_the_same(hub, lab, tmp_path):
    await (await installed_on(hub, lab, 4)).stop()
    await add_placement(hub, "default/one", ["c0"])
    entry = {"namespace": "default", "name": "all"}
    cma = await hub.patch_status(CMA, "logs", {"installProgressions": [entry]})
    edited = {key: cma[key] for key in ("apiVersion", "kind")}
    edited |= {"metadata": {"name": "logs"}, "spec": strategy("default/one")}
    (file := tmp_path / "logs.yaml").write_text(yaml.safe_dump(edited))

    [effect] = (await command(hub, "plan", "-f", file, "-o", "json")).json()["preview"]["effects"]
    await hub.patch(CMA, "logs", {"spec": edited["spec"]})
    await lab.start(hub, ONLY, SOON)

    assert (effect["lose"], effect["held"]) == (names(4)[1:], [])
    await until_installed(hub, "logs", ["c0"])


async def test_offline_clusters_do_not_dilute_a_slip(hub, lab):
    operator = await installed_on(hub, lab, 8)
    for cluster in names(4):
        await set_available(hub, cluster, "Unknown")
    await operator.idle()

    await schedule(hub, [], "NoManagedClusterMatched")

    await until_held(operator, 4)
    assert await clusters_with(hub, "logs") == names(8)


async def test_an_offline_cluster_keeps_its_place_in_a_hold_but_keeps_no_hold_alive(hub, lab):
    operator = await installed_on(hub, lab, 8)
    await schedule(hub, [], "NoManagedClusterMatched")
    await until_held(operator, 8)
    await set_available(hub, "c0", "Unknown")
    await until_held(operator, 7)

    await schedule(hub, names(7)[1:])
    await until_held(operator, 1)
    await schedule(hub, names(8)[1:])
    await until_held(operator, 0)
    await schedule(hub, names(7)[1:])

    await until_installed(hub, "logs", names(7))
    assert (await command(hub, "status", "logs", "-o", "json")).json()["addons"][0]["held"] == []
    await set_available(hub, "c0", "True")
    await until_held(operator, 1)
