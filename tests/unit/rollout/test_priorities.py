"""Keys that only had to wait for their fleet never stand in line with the admissions."""

import pytest

from ocm_async.addons.model.conditions import LARGE_PLACEMENT
from ocm_async.apis.base.record import Key
from ocm_async.runtime.rounds import Priority, Run, running
from tests.unit.rollout.simulation import FLEET, simulated
from tests.unit.rollout.test_safety import progressive, settled_fleet


@pytest.mark.parametrize("priority", [Priority.LIVE, Priority.BACKLOG])
async def test_a_key_that_ran_before_its_fleet_comes_back_at_its_own_priority(priority):
    first, *others = (f"c{number:03}" for number in range(LARGE_PLACEMENT + 1))
    with simulated([[first], others]) as fleet:
        fleet.want("good")
        await fleet.settle()
        for cluster in fleet.clusters:
            fleet.deploy(cluster, healthy=True)
        await fleet.settle()
        fleet.wait(60)
        await fleet.settle()

        fleet.want("new", progressive(1))
        token = running.set(Run(priority))
        for cluster in fleet.clusters:
            await fleet.reconcile(Key(cluster, "logs"))
        running.reset(token)
        fleet.priorities.clear()
        await fleet.reconcile(FLEET)

        assert fleet.priorities[Key(first, "logs")] is Priority.URGENT
        assert {fleet.priorities[Key(it, "logs")] for it in others} == {priority}


async def test_a_key_that_had_to_wait_stays_an_emergency_when_its_cluster_moves():
    async with settled_fleet() as fleet:
        last = fleet.clusters[-1]
        fleet.want("new", progressive(1))
        token = running.set(Run(Priority.EMERGENCY))
        await fleet.reconcile(Key(last, "logs"))
        running.reset(token)
        await fleet.reconcile(FLEET)

        assert fleet.priorities[Key(last, "logs")] is Priority.EMERGENCY
