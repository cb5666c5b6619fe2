from collections import defaultdict

import pytest

from ocm_async.addons.controllers import Settings, controllers
from ocm_async.addons.hub.placements import (
    DECISIONS,
    PLACEMENTS,
    Stage,
    cached_choice,
    installs,
    is_undecided,
    is_wanted,
)
from ocm_async.addons.hub.sources import ADDONS, CLUSTERS, CMAS
from ocm_async.apis.addon import (
    LIFECYCLE,
    ClusterManagementAddOn,
    KubeClient,
    ManagedClusterAddOn,
    Registration,
)
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import PLACEMENT_LABEL, ManagedCluster, Placement, PlacementDecision
from ocm_async.brake import RemovalSettings
from ocm_async.runtime.cache.store import Store
from ocm_async.sandbox.placements import strategy

TOKENS = (Registration(type="kubeClient", kube_client=KubeClient(driver="token")),)
GOING = {"deletionTimestamp": "2025-01-01T00:00:00Z"}


class Caches:
    def __init__(self):
        self._stores = defaultdict(Store)

    def cached(self, source):
        return self._stores[source]

    def put(self, source, entry):
        self.cached(source).put(entry.key, entry)
        return entry

    def decide(self, placement, clusters, part=1):
        namespace, name = placement.split("/")
        labels = {PLACEMENT_LABEL: name}
        body = {"metadata": {"namespace": namespace, "name": f"{name}-{part}", "labels": labels}}
        if clusters is not None:
            body["status"] = {"decisions": [{"clusterName": each} for each in clusters]}
        self.put(DECISIONS, codec.decode(PlacementDecision, body))


def definition(spec, **metadata):
    body = {"metadata": {"name": "logs", **metadata}, "spec": spec}
    return codec.decode(ClusterManagementAddOn, body)


@pytest.fixture
def caches():
    caches = Caches()
    for namespace, name in (("a", "p"), ("a", "q"), ("b", "p"), ("a", "undecided")):
        caches.put(PLACEMENTS, Placement(namespace=namespace, name=name))
    caches.decide("a/p", ["c1", "c2"])
    caches.decide("a/p", ["c3"], part=2)
    caches.decide("a/q", ["c3", "c4"])
    caches.decide("b/p", ["c5"])
    caches.decide("a/deleted", ["c6"])
    return caches


@pytest.mark.parametrize(
    ("metadata", "managed"),
    [
        ({}, True),
        ({"annotations": {LIFECYCLE: "addon-manager"}}, True),
        ({"annotations": {LIFECYCLE: "self"}}, False),
        ({"annotations": {LIFECYCLE: ""}}, False),
        ({"annotations": {LIFECYCLE: "Addon-Manager"}}, False),
        (GOING, False),
    ],
)
def test_the_lifecycle_filter(metadata, managed):
    assert installs(definition(strategy("a/p"), **metadata)) is managed


@pytest.mark.parametrize(
    ("spec", "installed"),
    [
        ({}, False),
        ({"installStrategy": {"type": ""}}, False),
        ({"installStrategy": {"type": "Manual"}}, False),
        ({"installStrategy": {"type": "Placements", "placements": None}}, True),
    ],
)
def test_the_strategy(spec, installed):
    assert installs(definition(spec)) is installed


@pytest.mark.parametrize(
    ("refs", "clusters"),
    [
        ([], set()),
        (["a/p"], {"c1", "c2", "c3"}),
        (["a/p", "a/q"], {"c1", "c2", "c3", "c4"}),
        (["b/p", "b/p"], {"c5"}),
        (["a/undecided"], set()),
        (["a/deleted", "b/p"], {"c5"}),
    ],
)
def test_the_wanted_set_is_the_union_of_the_decisions(caches, refs, clusters):
    logs = definition(strategy(*refs))
    assert cached_choice(logs, caches).clusters == clusters
    assert {f"c{n}" for n in range(1, 8) if is_wanted(logs, f"c{n}", caches)} == clusters


def test_an_unreadable_decision_casts_doubt_on_its_own_namespace(caches):
    caches.decide("a/p", [7], part=2)
    doubted = cached_choice(definition(strategy("a/p")), caches).unreadable
    assert [each.key for each in doubted] == [Key("a", "p-2")]
    assert cached_choice(definition(strategy("b/p")), caches).unreadable == []


def woken(caches, source, old, new):
    """The controllers that a change gives work to."""
    caches.cached(source).put((old or new).key, new)
    return {
        controller.name
        for controller in controllers(Settings(), RemovalSettings())
        for watch in (controller.primary, *controller.watches)
        if watch.source == source and list(watch.route(old, new, caches))
    }


def instance(cluster, **fields):
    return ManagedClusterAddOn(namespace=cluster, name="logs", **fields)


@pytest.mark.parametrize(
    ("old", "new", "wakes"),
    [
        (None, instance("c1"), False),
        (instance("c1"), instance("c1", registrations=TOKENS), False),
        (instance("c1"), instance("c1", deleting=True), False),
        (instance("c1", deleting=True), None, True),
        (instance("c1"), None, True),
        (None, instance("c9"), True),
        (instance("c9"), instance("c9", registrations=TOKENS), False),
        (instance("c9"), instance("c9", deleting=True), True),
        (instance("c9", deleting=True), None, False),
        (instance("c9"), None, True),
    ],
)
def test_which_changes_of_an_addon_wake_the_installer(caches, old, new, wakes):
    caches.put(CMAS, definition(strategy("a/p")))
    assert ("addon-install" in woken(caches, ADDONS, old, new)) is wakes


def test_an_addon_without_a_definition_gives_work_to_the_token_controller_alone(caches):
    assert woken(caches, ADDONS, None, instance("c1", registrations=TOKENS)) == {"addon-token"}
    assert woken(caches, CLUSTERS, None, ManagedCluster(name="c1")) == set()


def scheduled(reason, **status):
    return {"conditions": [{"type": "PlacementSatisfied", "reason": reason}], **status}


@pytest.mark.parametrize(
    ("status", "decisions", "stage"),
    [
        ({}, [], Stage.UNDECIDED),
        ({}, [None], Stage.UNDECIDED),
        ({}, [["c1"], None], Stage.UNDECIDED),
        ({}, [[]], Stage.DECIDED),
        (scheduled("NoManagedClusterMatched"), [None], Stage.DECIDED),
        (scheduled("NotAllDecisionsScheduled"), [None], Stage.UNDECIDED),
        (scheduled("NotAllDecisionsScheduled", numberOfSelectedClusters=1), [["c"]], Stage.DECIDED),
        (
            {"conditions": [{"type": "PlacementMisconfigured", "status": "True"}]},
            [[]],
            Stage.UNDECIDED,
        ),
        (scheduled("NoManagedClusterSetBindings"), [None], Stage.WITHOUT_CLUSTERS),
        (scheduled("AllDecisionsScheduled", numberOfSelectedClusters=2), [], Stage.UNDECIDED),
        (scheduled("AllDecisionsScheduled", numberOfSelectedClusters=2), [["c"]], Stage.UNDECIDED),
        (scheduled("AllDecisionsScheduled", numberOfSelectedClusters=1), [["c"]], Stage.DECIDED),
    ],
)
def test_a_decision_that_nobody_has_made_is_not_an_empty_one(caches, status, decisions, stage):
    body = {"metadata": {"namespace": "a", "name": "new"}, "status": status}
    key = caches.put(PLACEMENTS, codec.decode(Placement, body)).key
    for part, clusters in enumerate(decisions):
        caches.decide("a/new", clusters, part)

    assert cached_choice(definition(strategy("a/new")), caches).placements[key].stage is stage
    assert is_undecided(key, caches) is (stage is Stage.UNDECIDED)
