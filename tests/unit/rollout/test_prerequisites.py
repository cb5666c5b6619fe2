"""`logs` depends on `crds`, in chains, outages and changes of mind."""

import json
from dataclasses import replace

import pytest

from ocm_async.addons.controllers.fleet import summary
from ocm_async.addons.controllers.keys import FleetKey
from ocm_async.addons.hub import prerequisites
from ocm_async.addons.hub.placements import DECISIONS, PLACEMENTS
from ocm_async.addons.hub.sources import ADDONS, CMAS
from ocm_async.addons.hub.works import WORKS
from ocm_async.addons.model.readiness import readiness
from ocm_async.addons.model.revision import as_annotation
from ocm_async.apis.addon import (
    APPROVE_BEFORE,
    DEPENDS_ON,
    GROUP,
    RECORDED_FOR,
    ClusterManagementAddOn,
    ManagedClusterAddOn,
)
from ocm_async.apis.addon_configs import Config, PlacementRef
from ocm_async.apis.base.record import Key, Unreadable
from ocm_async.apis.cluster import (
    GROUP_INDEX_LABEL,
    GROUP_NAME_LABEL,
    PLACEMENT_LABEL,
    Placement,
    PlacementDecision,
)
from ocm_async.apis.meta import Condition
from ocm_async.apis.work import ADDON_NAME_LABEL, CONFIG_HASHES, ManifestWork
from tests.unit.rollout.simulation import CMA
from tests.unit.rollout.test_actions import EVERYONE, record_of
from tests.unit.rollout.test_evidence import BY_NAME, REST, healthy, push
from tests.unit.rollout.test_rollback import spend
from tests.unit.rollout.test_safety import finish, settled_fleet

NEEDS = {DEPENDS_ON: "crds"}
ADC = {"group": GROUP, "resource": "addondeploymentconfigs", "namespace": "ns"}


@pytest.fixture
async def fleet():
    async with settled_fleet() as fleet:
        yield fleet


def define(fleet, name, clusters, annotations=None):
    """Add a prerequisite that is installed by hand, and has no configs."""
    fleet.put(
        CMAS,
        ClusterManagementAddOn(name=name, annotations={RECORDED_FOR: ""} | (annotations or {})),
    )
    for cluster in sorted(clusters):
        fleet.put(ADDONS, ManagedClusterAddOn(namespace=cluster, name=name))


def upgrade(fleet, name, done):
    """Have its spec ask for a config, which these clusters complete."""
    defaults = (Config(group=GROUP, resource="addontemplates"), Config(**ADC, name="third"))
    fleet.put(CMAS, replace(fleet.cached(CMAS).get(Key("", name)), default_configs=defaults))
    hashes = {CONFIG_HASHES: json.dumps(as_annotation({defaults[1].id: "hash of third"}))}
    names = ("Applied", "Available", "ManifestApplied")
    up = tuple(Condition(type=it, status="True", observed_generation=0) for it in names)
    work = ManifestWork(
        name=name, labels={ADDON_NAME_LABEL: name}, annotations=hashes, conditions=up[:2]
    )
    for cluster in sorted(done):
        fleet.put(ADDONS, replace(fleet.cached(ADDONS).get(Key(cluster, name)), conditions=up[1:]))
        fleet.put(WORKS, replace(work, namespace=cluster))


@pytest.mark.parametrize("how", ["undo, abort", "undo, retry", "revert twice"])
async def test_a_change_of_mind_upgrades_nobody_ahead_of_its_prerequisite(fleet, how):
    define(fleet, "crds", EVERYONE - {"c5"})
    await push(fleet, "new", NEEDS)
    await finish(fleet, healthy)
    assert (fleet.having("good"), record_of(fleet).entry("ns/all").stable) == ({"c5"}, 2)
    if how == "revert twice":
        await push(fleet, "good", NEEDS)
        await push(fleet, "new", NEEDS)
    else:
        fleet.act("undo", to=1)
        await spend(fleet, 11)
        fleet.act(how.split()[1])
    await finish(fleet, healthy)
    assert "c5" not in fleet.having("new")


async def test_an_offline_cluster_leaves_a_dependent_ready(fleet):
    define(fleet, "crds", EVERYONE)
    await push(fleet, "good", NEEDS, kind="All")
    fleet.set_cluster("c5", "Unknown")
    upgrade(fleet, "crds", EVERYONE - {"c5"})
    await push(fleet, "new", NEEDS, kind="All")
    await finish(fleet, healthy)
    assert fleet.having("new") >= EVERYONE - {"c5"}
    [ready] = readiness(fleet.view(), 0)
    assert ready.status == "True", ready.message


async def test_an_upgrade_waits_for_the_far_end_of_a_chain(fleet):
    define(fleet, "base", EVERYONE)
    define(fleet, "crds", EVERYONE, {DEPENDS_ON: "base"})
    await push(fleet, "good", NEEDS)
    upgrade(fleet, "base", ())
    await push(fleet, "new", NEEDS)
    await finish(fleet, healthy)
    assert fleet.having("new") == set()

    upgrade(fleet, "base", EVERYONE)
    await finish(fleet, healthy)
    assert fleet.having("new") == EVERYONE


async def test_a_prerequisite_that_nothing_installs_blocks_after_a_while(fleet):
    define(fleet, "crds", REST)
    await push(fleet, "new", NEEDS, BY_NAME)
    assert fleet.view().state == "progressing"

    await finish(fleet, healthy)
    assert fleet.view().state == "blocked"
    assert "prerequisite crds is not installed" in dict(fleet.events)["BadGate"]

    define(fleet, "crds", EVERYONE)
    await finish(fleet, healthy)
    assert fleet.view().state == "complete"


@pytest.mark.parametrize(("source", "key"), [(ADDONS, Key("c0", "logs")), (CMAS, CMA)])
async def test_an_unreadable_dependent_keeps_its_prerequisite(fleet, source, key):
    define(fleet, "crds", EVERYONE)
    await push(fleet, "good", NEEDS)
    fleet.cached(source).put(key, Unreadable("", key, "", "", "it is damaged"))

    assert prerequisites.is_needed(Key("c0", "crds"), fleet)


async def test_a_dependent_wakes_when_its_prerequisite_is_placed_anew(fleet):
    def place(name, clusters):
        fleet.put(PLACEMENTS, Placement(namespace="other", name=name))
        labels = {PLACEMENT_LABEL: name, GROUP_INDEX_LABEL: "0", GROUP_NAME_LABEL: ""}
        fleet.put(
            DECISIONS,
            PlacementDecision(
                namespace="other",
                name=name,
                labels=labels,
                clusters=tuple(clusters),
                has_status=True,
            ),
        )

    def ask(beta, annotations):
        refs = (
            PlacementRef(namespace="other", name="all", configs=(Config(**ADC, name="third"),)),
            PlacementRef(namespace="other", name="beta", configs=(Config(**ADC, name=beta),)),
        )
        cma = fleet.cached(CMAS).get(Key("", "crds"))
        fleet.put(
            CMAS,
            replace(
                cma,
                strategy="Placements",
                placements=refs,
                annotations=cma.annotations | annotations,
            ),
        )

    define(fleet, "crds", EVERYONE)
    upgrade(fleet, "crds", EVERYONE)
    place("all", EVERYONE)
    place("beta", ["c5"])
    ask("third", {})
    await finish(fleet, healthy)
    ask("new", {APPROVE_BEFORE: "rest"})
    await push(fleet, "new", NEEDS)
    await finish(fleet, healthy)
    assert fleet.having("good") == {"c5"}

    place("beta", [])  # c5 leaves the beta ring, so it runs what crds asks of it
    await finish(fleet, healthy)
    assert not fleet.having("good")


async def test_any_change_of_a_prerequisite_renews_its_dependents_summary(fleet, monkeypatch):
    monkeypatch.setattr(summary, "LARGE_HUB", 1)
    define(fleet, "crds", EVERYONE)
    fleet.want("good", annotations=NEEDS)
    await fleet.settle()
    prerequisite = fleet.cached(ADDONS).get(Key(fleet.clusters[0], "crds"))
    timed_out = Condition(type="Progressing", status="False", reason="ProgressDeadlineExceeded")

    fleet.put(ADDONS, replace(prerequisite, conditions=(timed_out,)))

    assert FleetKey.SUMMARY.of("logs") in fleet.queue
