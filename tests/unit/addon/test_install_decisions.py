from collections import defaultdict

import pytest

from ocm_async.apis import codec
from ocm_async.apis.addon import LIFECYCLE, ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.cluster import PLACEMENT_LABEL, ManagedCluster, Placement, PlacementDecision
from ocm_async.apis.record import Key
from ocm_async.controllers.addon import Settings, controllers
from ocm_async.controllers.addon.placements import (
    DECISIONS,
    PLACEMENTS,
    cached_wanted,
    installs,
    is_wanted,
)
from ocm_async.controllers.addon.progress import Progress
from ocm_async.controllers.addon.sources import ADDONS, CLUSTERS, DEFINITIONS
from ocm_async.kube.errors import Conflict, Forbidden
from ocm_async.runtime.intents import Absent, Action, Change, Outcome, Result
from ocm_async.runtime.store import Store
from ocm_async.sandbox.placements import strategy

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
        body = {
            "metadata": {"namespace": namespace, "name": f"{name}-{part}", "labels": labels},
            "status": {"decisions": [{"clusterName": each} for each in clusters]},
        }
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
    assert cached_wanted(logs, caches) == (clusters, [])
    assert {f"c{n}" for n in range(1, 8) if is_wanted(logs, f"c{n}", caches)} == clusters


def test_an_unreadable_decision_casts_doubt_on_its_own_namespace(caches):
    caches.decide("a/p", [7], part=2)
    doubted = cached_wanted(definition(strategy("a/p")), caches).unreadable
    assert [each.key for each in doubted] == [Key("a", "p-2")]
    assert cached_wanted(definition(strategy("b/p")), caches).unreadable == []


def woken(caches, source, old, new):
    """The controllers that a change gives work to."""
    caches.cached(source).put((old or new).key, new)
    return {
        controller.name
        for controller in controllers(Settings())
        for watch in (controller.primary, *controller.watches)
        if watch.source == source and list(watch.route(old, new, caches))
    }


def instance(cluster, **fields):
    return ManagedClusterAddOn(namespace=cluster, name="logs", **fields)


@pytest.mark.parametrize(
    ("old", "new", "wakes"),
    [
        (None, instance("c1"), False),
        (instance("c1"), instance("c1", uses_tokens=True), False),
        (instance("c1"), instance("c1", deleting=True), False),
        (instance("c1", deleting=True), None, True),
        (instance("c1"), None, True),
        (None, instance("c9"), True),
        (instance("c9"), instance("c9", uses_tokens=True), False),
        (instance("c9"), instance("c9", deleting=True), True),
        (instance("c9", deleting=True), None, False),
        (instance("c9"), None, True),
    ],
)
def test_which_changes_of_an_addon_start_a_pass(caches, old, new, wakes):
    caches.put(DEFINITIONS, definition(strategy("a/p")))
    assert ("addon-install" in woken(caches, ADDONS, old, new)) is wakes


def test_an_addon_without_a_definition_gives_work_to_the_token_controller_alone(caches):
    assert woken(caches, ADDONS, None, instance("c1", uses_tokens=True)) == {"addon-token"}
    assert woken(caches, CLUSTERS, None, ManagedCluster(name="c1")) == set()


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def progress(clock):
    return Progress(delay=5, window=300, clock=clock)


def deletion(error=None):
    addon = instance("c1")
    result = Result.FAILED if error else Result.APPLIED
    change = Change(Action.DELETE, addon, None, addon)
    return Outcome(Absent(ADDONS, addon, "test"), result, None, change, error)


@pytest.mark.parametrize(
    ("passes", "ripe", "next_pass"),
    [
        ({0: True}, False, 5),
        ({0: True, 3: True}, False, 2),
        ({0: True, 5: True}, True, None),
        ({0: True, 3: False}, False, None),
        ({0: True, 3: False, 4: True, 6: True}, False, 3),
    ],
)
def test_a_cluster_ripens_by_staying_unwanted(progress, clock, passes, ripe, next_pass):
    for clock.now, unwanted in passes.items():
        progress.begin_pass(set(), {"c1"} if unwanted else set())
    assert (progress.is_ripe("c1"), progress.next_pass()) == (ripe, next_pass)


def test_the_wait_starts_again_after_a_lost_lease(progress, clock):
    progress.begin_pass(set(), {"c1"})
    progress.interrupt()
    clock.now += 60
    progress.begin_pass(set(), {"c1"})
    assert not progress.is_ripe("c1")


def test_a_failing_cluster_backs_off_alone(progress, clock):
    waits = []
    for _ in range(11):
        progress.begin_pass({"c1", "c2"}, set())
        assert progress.may_try("c1")
        progress.learn("c1", deletion(Forbidden(403, "no")))
        assert (progress.may_try("c1"), progress.may_try("c2")) == (False, True)
        waits.append(progress.next_pass())
        clock.now += waits[-1]
    assert waits == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]


def test_a_lost_race_is_not_held_against_a_cluster(progress):
    progress.learn("c1", deletion(Conflict(409, "changed")))
    assert (progress.may_try("c1"), progress.recent_removals) == (True, 0)


@pytest.mark.parametrize(("later", "counted"), [(299, 1), (301, 0)])
def test_a_removal_counts_for_the_length_of_the_window(progress, clock, later, counted):
    progress.learn("c1", deletion())
    clock.now += later
    progress.begin_pass(set(), set())
    assert progress.recent_removals == counted
