from collections import defaultdict

import pytest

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
from ocm_async.controllers.addon import Settings, controllers
from ocm_async.controllers.addon.hub.install.state import Policy, Uninstalls
from ocm_async.controllers.addon.hub.placements import (
    DECISIONS,
    PLACEMENTS,
    cached_wanted,
    installs,
    is_wanted,
)
from ocm_async.controllers.addon.hub.sources import ADDONS, CLUSTERS, CMAS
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


POLICY = Policy(delay=5, threshold=None, window=300)
INSTALLED = [instance("c1", uid="u1")]


@pytest.mark.parametrize(
    ("passes", "due", "next_due"),
    [
        ({0: True}, False, 5),
        ({0: True, 3: True}, False, 2),
        ({0: True, 5: True}, True, None),
        ({0: True, 3: False}, False, None),
        ({0: True, 3: False, 4: True, 6: True}, False, 3),
    ],
)
def test_an_uninstall_is_due_once_its_cluster_has_stayed_unwanted(passes, due, next_due):
    state = Uninstalls()
    for now, unwanted in passes.items():
        state.update(INSTALLED, {"c1"} if unwanted else set(), POLICY, now)
    assert (state.is_due("u1", now), state.next_due(now)) == (due, next_due)


def test_an_addon_that_is_made_again_waits_again():
    state = Uninstalls(allowed={"u1"})
    state.update(INSTALLED, {"c1"}, POLICY, 0)
    state.update([instance("c1", uid="u2")], {"c1"}, POLICY, 60)
    assert (state.is_due("u2", 60), state.allowed) == (False, set())


@pytest.mark.parametrize(("later", "counted"), [(299, 1), (301, 0)])
def test_a_removal_counts_for_the_length_of_the_window(later, counted):
    state = Uninstalls(allowed={"u1"})
    for now in (0, later):
        state.update([], set(), POLICY, now)
    assert len(state.removed_at) == counted
