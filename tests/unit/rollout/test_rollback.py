"""What counts for and against a version, and what it is rolled back to."""

from dataclasses import replace

import pytest

from ocm_async.addons.hub import configs, works
from ocm_async.addons.hub.inputs import inputs_of
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS
from ocm_async.apis.addon import GATE, GROUP, ManagedClusterAddOn
from ocm_async.apis.addon_configs import (
    Config,
    MandatoryGroup,
    OfKind,
    RolloutOptions,
    RolloutStrategy,
)
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedClusterState
from ocm_async.apis.meta import find_condition
from tests.unit.rollout.simulation import CMA, FLEET
from tests.unit.rollout.test_safety import SAFE, finish, settled_fleet


@pytest.fixture
async def fleet():
    async with settled_fleet() as fleet:
        yield fleet


def one_by_one(**options):
    options = RolloutOptions(max_concurrency=1, progress_deadline="60s", **options)
    return RolloutStrategy(type="Progressive", progressive=options)


async def spend(fleet, *periods):
    await fleet.settle()
    for seconds in periods:
        fleet.wait(seconds)
        await fleet.settle()


async def push(fleet, name, annotations=SAFE, **options):
    fleet.want(name, one_by_one(**options), annotations)
    await spend(fleet, 3)


def unless_on(fleet, name):
    return lambda cluster: cluster not in fleet.having(name)


def set_cluster(fleet, name, **fields):
    fleet.put(CLUSTER_STATES, ManagedClusterState(name=name, **{"available": "True"} | fields))


async def test_a_crash_loop_times_out_during_its_soak(fleet):
    await push(fleet, "new", min_success_time="120s")

    for healthy, seconds in [(True, 10), (False, 40)] * 2 + [(True, 10), (False, 1)]:
        fleet.restart()
        fleet.deploy("c0", healthy)
        await spend(fleet, seconds)

    assert fleet.progression("RolledBack")


async def test_a_relapse_is_forgotten_once_health_has_held(fleet):
    await push(fleet, "new", min_success_time="120s")

    for healthy, seconds in [(True, 10), (False, 10), (True, 130), (False, 10), (True, 130)]:
        fleet.deploy("c0", healthy)
        await spend(fleet, seconds)
        fleet.deploy("c1", healthy=True)

    assert not fleet.progression("RolledBack")
    assert not find_condition(fleet.addon("c0").conditions, "Relapsed")


async def test_a_deadline_starts_afresh_after_a_pause(fleet):
    await push(fleet, "new")
    set_cluster(fleet, "c0", paused=True)
    await spend(fleet, 3)
    await spend(fleet, 90)
    assert (fleet.having("new"), fleet.view().state) == ({"c0"}, "blocked")

    set_cluster(fleet, "c0")
    fleet.deploy("c0", healthy=False)
    await spend(fleet, 10)
    fleet.restart()
    await spend(fleet, 10)
    assert not fleet.progression("RolledBack")

    await spend(fleet, 60)
    assert "since c0 failed" in fleet.progression("RolledBack").message


async def test_an_offline_cluster_does_not_make_a_rollback_skip_a_version(fleet):
    set_cluster(fleet, "c5", available="Unknown")
    await push(fleet, "new")
    await finish(fleet, lambda cluster: True)

    await push(fleet, "third")
    await finish(fleet, unless_on(fleet, "third"))

    assert fleet.having("new") == set(fleet.clusters)


async def test_a_clusters_own_config_rolls_nothing_back(fleet):
    kind = {"group": GROUP, "resource": "addondeploymentconfigs"}
    own = Config(**kind, namespace="ns", name="third")
    fleet.put(
        ADDONS, replace(fleet.addon("c1"), configs=(own,), supported_configs=(OfKind(**kind),))
    )

    await push(fleet, "new")
    await finish(fleet, unless_on(fleet, "third"))

    assert fleet.having("new") == set(fleet.clusters) - {"c1"}


@pytest.mark.parametrize("earlier", [[{GATE: "healthy"}], [SAFE, {}]])
async def test_rollback_can_be_asked_for_in_the_middle(fleet, earlier):
    for annotations in (*earlier, SAFE):
        await push(fleet, "new", annotations)

    await finish(fleet, unless_on(fleet, "new"))

    assert fleet.having("good") == set(fleet.clusters)


async def test_a_failure_of_all_at_once_counts_as_halted(fleet):
    strategy = RolloutStrategy(type="All", all=RolloutOptions(progress_deadline="60s"))
    fleet.want("new", strategy, {GATE: "healthy"})

    await finish(fleet, lambda cluster: False)

    assert (fleet.view().state, fleet.events[-1][0]) == ("failed", "RolloutHalted")


async def test_a_slot_in_flight_does_not_carry_over_to_a_newer_version(fleet):
    strategy = one_by_one(mandatory_decision_groups=(MandatoryGroup(group_index=0),))
    converge = fleet.converge

    async def overtaken(intent, writer):
        after = getattr(intent, "after", None)
        if isinstance(after, ManagedClusterAddOn) and after.namespace == "c3":
            fleet.converge = converge
            fleet.want("third", strategy, SAFE)
            await fleet.reconcile(FLEET)
        return await converge(intent, writer)

    fleet.converge = overtaken
    fleet.want("new", strategy, SAFE)
    while fleet.converge is overtaken:
        for cluster in fleet.clusters:
            fleet.deploy(cluster, healthy=True)
        await spend(fleet, 3)
    await spend(fleet, 3)

    assert "c3" in fleet.having("new")
    assert "c0" in fleet.having("third")


async def test_a_member_that_is_admitted_during_its_own_write_goes_on(fleet):
    await spend(fleet, 1000)
    await push(fleet, "new", min_success_time="20s")
    fleet.deploy("c0", healthy=True)
    await spend(fleet, 19)
    converge = fleet.converge

    async def slowly(intent, writer):
        fleet.converge, fleet.now = converge, fleet.now + 2.5
        return await converge(intent, writer)

    fleet.converge = slowly
    work = fleet.cached(works.WORKS).get(Key("c1", "work"))
    fleet.put(works.WORKS, replace(work, conditions=()))
    await spend(fleet, 3, 3)

    assert fleet.having("new") == {"c0", "c1"}


@pytest.mark.parametrize("newer_is_for", ["other", "logs"])
async def test_a_template_with_another_addon_name_serves_until_it_is_replaced(fleet, newer_is_for):
    async def name(template, addon_name):
        fleet.put(configs.TEMPLATES, AddOnTemplate(name=template, hash="1", addon_name=addon_name))
        cma = fleet.cached(CMAS).get(CMA)
        config = Config(group=GROUP, resource="addontemplates", name=template)
        placement = replace(cma.placements[0], configs=(config,), rollout_strategy=one_by_one())
        fleet.put(CMAS, replace(cma, annotations=SAFE, placements=(placement,)))
        await spend(fleet, 3)

    await name("t1", "other")
    await finish(fleet, lambda cluster: True)

    await name("t2", newer_is_for)

    used = [inputs_of(fleet.addon(it), fleet).template.name for it in ("c0", "c5")]
    assert used == ["t2", "t1"]
