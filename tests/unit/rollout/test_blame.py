"""What is held for and against a version on clusters that are slow, absent or set up otherwise."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from ocm_async.addons.hub import configs
from ocm_async.addons.hub.placements import DECISIONS, PLACEMENTS
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS
from ocm_async.addons.hub.works import WORKS
from ocm_async.addons.model.outcome import Observed, Phase, status_of
from ocm_async.addons.model.plan import Plan
from ocm_async.addons.model.revision import as_references
from ocm_async.apis.addon import GROUP, ManagedClusterAddOn
from ocm_async.apis.addon_configs import Config, OfKind
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import PLACEMENT_LABEL, ManagedClusterState, Placement
from ocm_async.apis.coordination import Heartbeat
from ocm_async.runtime import ApiError, Outcome, Result
from tests.unit.rollout.simulation import CMA, simulated
from tests.unit.rollout.test_evidence import BY_NAME, CANARIES, healthy, push
from tests.unit.rollout.test_rollback import one_by_one, spend, unless_on
from tests.unit.rollout.test_safety import SAFE, finish, settled_fleet


@pytest.fixture
async def fleet():
    async with settled_fleet() as fleet:
        yield fleet


def named(resource, name):
    namespace = "" if resource == "addontemplates" else "ns"
    return Config(group=GROUP, resource=resource, namespace=namespace, name=name)


@pytest.mark.parametrize(("recovers", "state"), [(True, "complete"), (False, "rolled-back")])
async def test_a_silent_cluster_gets_a_fresh_deadline_when_it_reports(fleet, recovers, state):
    await push(fleet, "new", SAFE)
    await spend(fleet, 100, 100)
    assert fleet.view().state == "blocked"

    fleet.deploy("c0", healthy=False)  # its pods are starting
    await spend(fleet, 20)
    fleet.restart()
    await spend(fleet, 20)
    assert fleet.view().state == "progressing"

    await finish(fleet, healthy if recovers else unless_on(fleet, "new"))
    assert fleet.view().state == state


async def test_a_cluster_that_has_never_joined_blocks_nothing_under_all(fleet):
    fleet.put(CLUSTER_STATES, ManagedClusterState(name="c0", has_offline_taint=True))

    await push(fleet, "new", kind="All")
    await finish(fleet, healthy)

    assert fleet.view().state == "progressing"
    assert fleet.view().placements[0].rollout.plan.settled


@pytest.mark.parametrize("undone_by", ["rollback", "revert"])
async def test_a_cluster_that_never_worked_does_not_fail_the_way_back(fleet, undone_by):
    def runs(cluster):
        return cluster not in (fleet.having("new") & {"c5"}) | fleet.having("third")

    await push(fleet, max_failures=1)
    await finish(fleet, runs)

    await push(fleet, "third", SAFE if undone_by == "rollback" else {})
    await finish(fleet, runs)
    if undone_by == "revert":
        await push(fleet)
        await finish(fleet, runs)

    assert fleet.having("new") == set(fleet.clusters)
    assert fleet.view().state == ("rolled-back" if undone_by == "rollback" else "failed")


@pytest.mark.parametrize(("own_worked", "phase"), [(True, Phase.FAILED), (False, Phase.EXCUSED)])
def test_an_own_config_that_has_worked_excuses_no_unrenderable_template(own_worked, phase):
    own, template = named("addondeploymentconfigs", "own"), named("addontemplates", "v2")
    target = {own.id: "own", template.id: "v2"}
    mine, shared = as_references(target, ())
    references = replace(mine, applied=mine.desired if own_worked else None), shared
    addon = ManagedClusterAddOn(name="logs", configs=(own,), config_references=references)
    observed = Observed(addon=addon, works=(), target=target, due=target, unrenderable="no")

    status = status_of(observed, Plan(placement=None, desired={template.id: "v2"}), 0, 1e9)

    assert (status.then, status.until < 1e9) == (phase, True)


async def ship(fleet, template, config, **options):
    fleet.put(configs.TEMPLATES, AddOnTemplate(name=template, hash=template, addon_name="logs"))
    cma = fleet.cached(CMAS).get(CMA)
    both = named("addondeploymentconfigs", config), named("addontemplates", template)
    placement = replace(cma.placements[0], configs=both, rollout_strategy=one_by_one(**options))
    fleet.put(CMAS, replace(cma, placements=(placement,)))
    await spend(fleet, 3)


async def pin_the_canaries_template(fleet):
    await ship(fleet, "t1", "good")
    kind = OfKind(group=GROUP, resource="addontemplates")
    for cluster in CANARIES:
        own = {"configs": (named("addontemplates", "t1"),), "supported_configs": (kind,)}
        fleet.put(ADDONS, replace(fleet.addon(cluster), **own))
    await finish(fleet, healthy)


@pytest.mark.parametrize(("template", "state"), [("t2", "blocked"), ("t1", "complete")])
async def test_a_canary_with_its_own_template_proves_no_other(fleet, template, state):
    await pin_the_canaries_template(fleet)

    await ship(fleet, template, "new", mandatory_decision_groups=(BY_NAME,))
    await finish(fleet, healthy)

    reached = CANARIES if state == "blocked" else set(fleet.clusters)
    assert (fleet.having("new"), fleet.view().state) == (reached, state)


async def test_a_cluster_with_its_own_template_can_fail_and_recover(fleet):
    await pin_the_canaries_template(fleet)

    await ship(fleet, "t2", "new")
    fleet.deploy("c0", healthy=True)
    work = fleet.cached(WORKS).get(Key("c0", "work"))
    refused = tuple(replace(it, status="False") for it in work.conditions)
    fleet.put(WORKS, replace(work, conditions=refused))
    await spend(fleet, 100)
    assert (fleet.having("new"), fleet.view().state) == ({"c0"}, "halted")

    await finish(fleet, healthy)
    assert (fleet.having("new"), fleet.view().state) == (set(fleet.clusters), "complete")


async def test_a_placement_whose_clusters_are_all_taken_is_not_blocked(fleet):
    fleet.put(PLACEMENTS, Placement(namespace="ns", name="later"))
    for it in list(fleet.cached(DECISIONS).entries()):
        labels = it.labels | {PLACEMENT_LABEL: "later"}
        fleet.put(DECISIONS, replace(it, name=f"later-{it.name}", labels=labels))
    cma = fleet.cached(CMAS).get(CMA)
    later = replace(cma.placements[0], name="later")
    fleet.want("new", one_by_one(mandatory_decision_groups=(BY_NAME,)))
    cma = fleet.cached(CMAS).get(CMA)
    fleet.put(CMAS, replace(cma, placements=(*cma.placements, later)))

    await finish(fleet, healthy)

    assert (fleet.having("new"), fleet.view().state) == (set(), "complete")


async def test_one_renewed_lease_confirms_a_wave_of_any_size(monkeypatch):
    monkeypatch.setattr("ocm_async.addons.controllers.fleet.leases._MOST_READS", 1)
    with simulated([[f"c{number}" for number in range(70)]]) as fleet:
        fleet.want("good")
        await spend(fleet, 3)
        for cluster in fleet.clusters:
            fleet.deploy(cluster, healthy=True)
            renewed = datetime.fromtimestamp(fleet.now + 1, UTC)
            fleet.leases[cluster] = Heartbeat(name="lease", last_contact=renewed)

        await spend(fleet, *[5] * 6)

        assert fleet.view().state == "complete"


async def test_a_cluster_whose_admission_is_refused_holds_nothing_up_for_ever(fleet):
    converge = fleet.converge

    async def refusing(intent, writer):
        if writer.namespace == "c0":
            return Outcome(intent, Result.FAILED, error=ApiError(403, "no"))
        return await converge(intent, writer)

    fleet.converge = refusing
    await push(fleet, kind="ProgressivePerGroup")
    await finish(fleet, healthy)
    assert (fleet.having("good"), fleet.view().state) == ({"c0"}, "failed")
    assert fleet.view().placements[0].rollout.plan.settled

    fleet.converge = converge
    fleet.enqueue(Key("c0", "logs"))
    await finish(fleet, healthy)
    assert fleet.view().state == "complete"
