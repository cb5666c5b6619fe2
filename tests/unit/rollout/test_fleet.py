from dataclasses import replace

import pytest

from ocm_async.addons.controllers.cluster import admission as instance
from ocm_async.addons.controllers.fleet import status as progression
from ocm_async.addons.hub import works
from ocm_async.addons.hub.fleet import HASH_WAIT, Fleet
from ocm_async.addons.hub.sources import CMAS
from ocm_async.apis.addon_configs import RolloutOptions, RolloutStrategy
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import find_condition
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


@pytest.mark.parametrize(("clusters", "seconds"), [(2, 3), (100, 10)])
async def test_a_step_on_the_way_waits_longer_in_a_larger_wave(clusters, seconds, monkeypatch):
    hub = Simulation([[f"c{number}" for number in range(clusters)]])
    for module in (instance, progression):
        monkeypatch.setattr(module, "clock", hub)
    hub.want("good")
    await hub.settle()
    hub.deploy("c0", healthy=True)
    hub.put(works.WORKS, replace(hub.cached(works.WORKS).get(Key("c0", "work")), conditions=()))
    await hub.settle()

    async def is_reported_after(wait):
        hub.wait(wait)
        await hub.settle()
        progress = find_condition(hub.addon("c0").conditions, works.PROGRESSING)
        return progress.message == works.NOT_READY.message

    assert [await is_reported_after(wait) for wait in (seconds - 0.5, 1)] == [False, True]


async def test_a_soak_is_not_cut_short_by_the_whole_seconds_of_a_condition(monkeypatch):
    hub = Simulation([["c1", "c2"]])
    for module in (instance, progression):
        monkeypatch.setattr(module, "clock", hub)
    options = RolloutOptions(max_concurrency=1, min_success_time="3s")
    hub.want("good", RolloutStrategy(type="Progressive", progressive=options))
    await hub.settle()
    hub.wait(0.9)
    hub.deploy("c1", healthy=True)
    await hub.settle()

    hub.wait(2.9)
    await hub.settle()
    assert hub.having("good") == {"c1"}

    hub.wait(1)
    await hub.settle()
    assert hub.having("good") == {"c1", "c2"}
