from ocm_async.controllers.addon.hub.rollout.fleet import HASH_WAIT, Fleet
from ocm_async.controllers.addon.hub.sources import CMAS
from tests.unit.rollout.simulation import CMA, Simulation


async def test_a_wait_for_a_hash_that_ends_during_a_pass_brings_another():
    hub, fleet = Simulation([["c1"]]), Fleet()
    hub.want("missing")
    cma = hub.cached(CMAS).get(CMA)
    await fleet.refresh(cma, hub, 0)

    await fleet.refresh(cma, hub, HASH_WAIT - 0.001)
    assert fleet.next_timer(HASH_WAIT + 0.001) == 0

    await fleet.refresh(cma, hub, HASH_WAIT + 0.002)
    assert (fleet.lanes[0].goal.frozen, fleet.next_timer(HASH_WAIT + 0.003) > 0) == ("", True)
