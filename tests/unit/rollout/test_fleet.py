from dataclasses import replace

import pytest

from ocm_async.addons.hub import works
from ocm_async.addons.hub.planner import HASH_WAIT
from ocm_async.addons.model.progress import NOT_READY, PROGRESSING
from ocm_async.apis.addon_configs import RolloutOptions, RolloutStrategy
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import find_condition
from tests.unit.rollout.simulation import simulated


async def having_after(hub, name, *waits):
    found = []
    for seconds in waits:
        hub.wait(seconds)
        await hub.settle()
        found.append(hub.having(name))
    return found


async def test_a_config_without_a_hash_is_awaited_for_a_moment():
    with simulated([["c1"]]) as hub:
        hub.want("missing")

        assert await having_after(hub, "missing", 0, HASH_WAIT - 0.01, 0.02) == [
            set(),
            set(),
            {"c1"},
        ]


@pytest.mark.parametrize(("clusters", "seconds"), [(2, 3), (100, 10)])
async def test_a_step_on_the_way_waits_longer_in_a_larger_wave(clusters, seconds):
    with simulated([[f"c{number}" for number in range(clusters)]]) as hub:
        hub.want("good")
        await hub.settle()
        hub.deploy("c0", healthy=True)
        hub.put(works.WORKS, replace(hub.cached(works.WORKS).get(Key("c0", "work")), conditions=()))
        await hub.settle()

        async def is_reported_after(wait):
            hub.wait(wait)
            await hub.settle()
            return (
                find_condition(hub.addon("c0").conditions, PROGRESSING).message == NOT_READY.message
            )

        assert [await is_reported_after(wait) for wait in (seconds - 0.5, 1)] == [False, True]


async def test_a_soak_is_not_cut_short_by_the_whole_seconds_of_a_condition():
    with simulated([["c1", "c2"]]) as hub:
        options = RolloutOptions(max_concurrency=1, min_success_time="3s")
        hub.want("good", RolloutStrategy(type="Progressive", progressive=options))
        await hub.settle()
        hub.wait(0.9)
        hub.deploy("c1", healthy=True)

        assert await having_after(hub, "good", 0, 2.9, 1) == [{"c1"}, {"c1"}, {"c1", "c2"}]
