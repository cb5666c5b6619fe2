"""The reports read no works and no Leases, and must still agree with the operator."""

import pytest

from ocm_async.reports.status import status_of
from tests.unit.rollout.test_evidence import healthy, push
from tests.unit.rollout.test_safety import finish, settled_fleet


@pytest.fixture
async def fleet():
    async with settled_fleet() as fleet:
        yield fleet


def status(fleet):
    return status_of("logs", fleet, fleet.now)


async def test_a_missing_addon_is_timed_out_when_the_operator_says_so(fleet):
    fleet.schedule({"": [*fleet.clusters, "over-quota"]})
    await push(fleet)
    assert (await status(fleet)).counts["failed"] == 0

    await finish(fleet, healthy)

    found = await status(fleet)
    assert (found.state, found.counts["waiting"], found.counts["failed"]) == ("failed", 0, 1)
    assert found.failures == [("timed out: it has no ManagedClusterAddOn", ["over-quota"])]
