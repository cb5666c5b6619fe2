import shlex

import anyio
import pytest

from ocm_async.apis.base.record import Key
from ocm_async.controllers.addon.hub.sources import CMAS
from ocm_async.sandbox.binaries import find_binary
from ocm_async.sandbox.fleet import add_cluster
from ocm_async.sandbox.placements import (
    add_placement,
    decide,
    define_addon,
    strategy,
    until_installed,
)
from ocm_async.sandbox.waiting import eventually
from tests.envtest.addon.helpers import until_events

FLAGS = ("--controllers=addon-install", "--uninstall-delay=0.01", "--uninstall-brake-clusters=2")
CMA, PLACEMENT = "ClusterManagementAddOn", "default/all"
HOLD = "ocm-async.io/held-uninstalls"
FLEET = ["c0", "c1", "c2", "c3"]


@pytest.fixture
async def fleet(hub):
    for cluster in FLEET:
        await add_cluster(hub, cluster)
    await define_addon(hub, "logs", PLACEMENT)
    await add_placement(hub, PLACEMENT, FLEET)


pytestmark = pytest.mark.usefixtures("fleet")


async def until_held(operator, count):
    def held():
        return operator.metric("ocm_async_held_uninstalls", addon="logs") == count

    await eventually(held, f"{count} uninstalls to be held")
    await operator.idle()


def commands(logs):
    return [entry["approve"] for entry in logs if entry["event"] == "uninstall held"]


async def run(hub, command):
    program, *arguments = shlex.split(command)
    private = [f"--kubeconfig={hub.plane.kubeconfig}", f"--cache-dir={hub.plane.folder}/kubectl"]
    await anyio.run_process([await find_binary(program), *arguments, *private])


async def approve(hub, command):
    """As `run`, without the cost of starting kubectl."""
    key, _, value = shlex.split(command)[4].partition("=")
    await hub.annotate(CMA, "logs", {key: value})


async def test_a_deleted_placement_uninstalls_nothing_and_installs_go_on(hub, lab, logs):
    operator = await lab.start(hub, *FLAGS)
    await add_cluster(hub, "new")

    await decide(hub, PLACEMENT, [])
    await until_held(operator, 4)
    (command,) = commands(logs)
    (event,) = await until_events(hub, "UninstallHeld")
    assert (event["type"], event["involvedObject"]["kind"]) == ("Warning", CMA)
    assert "4 of 4 clusters" in event["message"]
    assert event["message"].endswith(command)

    await decide(hub, PLACEMENT, ["new"])
    await until_installed(hub, "logs", [*FLEET, "new"])
    await hub.delete("Placement", PLACEMENT)
    await until_held(operator, 5)

    await decide(hub, PLACEMENT, [*FLEET, "new"])
    await hub.create("Placement", PLACEMENT, spec={})
    await until_held(operator, 0)
    assert operator.proxy.seen("DELETE") == []
    assert HOLD not in (await hub.get(CMA, "logs"))["metadata"].get("annotations", {})


async def test_an_approval_covers_its_set_across_a_restart_and_no_later_one(hub, lab, logs):
    operator = await lab.start(hub, *FLAGS)
    await decide(hub, PLACEMENT, FLEET[3:])
    await until_held(operator, 3)
    await decide(hub, PLACEMENT, [])
    await until_held(operator, 4)
    first, second = commands(logs)

    operator.proxy.fail("DELETE .*/c0/", 500)
    await run(hub, first)
    await until_installed(hub, "logs", ["c0", "c3"])
    await operator.stop()

    operator = await lab.start(hub, *FLAGS)
    await until_installed(hub, "logs", ["c3"])
    await until_held(operator, 1)
    assert commands(logs)[-1] == second

    await approve(hub, second)
    await until_installed(hub, "logs", [])

    await decide(hub, PLACEMENT, FLEET)
    await until_installed(hub, "logs", FLEET)
    await decide(hub, PLACEMENT, [])
    await until_held(operator, 4)
    assert commands(logs)[-1] not in (first, second)


async def test_small_steps_add_up_and_their_hold_outlasts_a_restart(hub, lab, logs):
    operator = await lab.start(hub, *FLAGS)
    await decide(hub, PLACEMENT, FLEET[2:])
    await until_installed(hub, "logs", FLEET[2:])
    await decide(hub, PLACEMENT, FLEET[3:])
    await until_held(operator, 1)
    await operator.stop()

    operator = await lab.start(hub, *FLAGS)  # it knows nothing of the first two

    await until_held(operator, 1)
    assert operator.proxy.writes() == []
    before, after = commands(logs)
    assert before == after


async def test_a_hold_that_cannot_be_stored_still_holds(hub, lab, logs):
    operator = await lab.start(hub, *FLAGS)
    fault = operator.proxy.fail("PATCH .*/clustermanagementaddons/", 500)

    await hub.delete("Placement", PLACEMENT)
    await eventually(lambda: fault.hits >= 3)
    assert commands(logs) == []

    fault.end()
    await eventually(lambda: commands(logs))
    assert operator.proxy.seen("DELETE") == []


async def test_a_dry_run_shows_the_hold_and_writes_nothing(hub, lab, logs):
    await (await lab.start(hub, *FLAGS)).stop()
    await hub.delete("Placement", PLACEMENT)
    logs.clear()

    operator = await lab.start(hub, *FLAGS, "--dry-run")

    planned = {(it["event"], it["reason"]) for it in logs if it["event"].startswith("would")}
    assert planned == {("would update", "4 uninstalls wait for approval")}
    assert operator.proxy.writes() == commands(logs) == []


async def test_it_can_be_turned_off(hub, lab):
    operator = await lab.start(hub, *FLAGS, "--no-uninstall-brake")

    await hub.delete("Placement", PLACEMENT)

    await until_installed(hub, "logs", [])
    assert operator.proxy.seen("PATCH .*/clustermanagementaddons/") == []


async def test_an_approval_does_not_outlive_a_switch_to_manual(hub, lab, logs):
    operator = await lab.start(hub, *FLAGS)
    await hub.delete("Placement", PLACEMENT)
    await until_held(operator, 4)
    await hub.patch(CMA, "logs", {"spec": strategy()})
    await approve(hub, commands(logs)[-1])
    await operator.idle()

    await hub.patch(CMA, "logs", {"spec": strategy("default/misspelt")})

    await eventually(lambda: len(set(commands(logs))) == 2 or operator.proxy.seen("DELETE"))
    assert operator.proxy.seen("DELETE") == []


@pytest.mark.parametrize("spec", [strategy(), strategy(PLACEMENT)], ids=["manual", "restored"])
async def test_an_uninstall_stops_midway_when_it_is_called_off(hub, lab, spec):
    operator = await lab.start(hub, *FLAGS, "--no-uninstall-brake", "--workers=1")
    slow = operator.proxy.hang("DELETE")
    await hub.patch(CMA, "logs", {"spec": strategy("default/misspelt")})
    await eventually(lambda: slow.hits)

    version = (await hub.patch(CMA, "logs", {"spec": spec}))["metadata"]["resourceVersion"]
    (caches,) = operator.supervisor.metrics.caches.clusters
    await eventually(lambda: caches.cached(CMAS).get(Key("", "logs")).version == version)
    slow.end()
    await operator.idle()

    assert len(operator.proxy.seen("DELETE")) == 1
