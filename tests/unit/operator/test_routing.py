"""Each table holds the cases of upstream's old rules, those of its current ones, and ours."""

from dataclasses import replace

import pytest

from ocm_async.apis.base.record import Key, Object, Unreadable
from ocm_async.apis.meta import Condition
from ocm_async.apis.operator import ClusterManager, Klusterlet
from ocm_async.operator import routing
from ocm_async.operator.sources import KLUSTERLETS
from ocm_async.runtime.cache.store import Store

AGENT, HUB = "open-cluster-management-agent", "open-cluster-management-hub"


class Caches:
    def __init__(self, *owners):
        self.stores = {Klusterlet: Store(), ClusterManager: Store()}
        for owner in owners:
            self.stores[type(owner)].put(owner.key, owner)

    def cached(self, source):
        return self.stores[source.kind]


def woken(route, namespace, name, *owners):
    return [key.name for key in route(Object(namespace=namespace, name=name), Caches(*owners))]


@pytest.mark.parametrize(
    ("mode", "spec_namespace", "namespace"),
    [
        ("", "", AGENT),
        ("", "custom", "custom"),
        ("Default", "", AGENT),
        ("Default", "custom", "custom"),
        ("Singleton", "", AGENT),
        ("Singleton", "custom", "custom"),
        ("NotYetInvented", "custom", "custom"),
        ("Detached", "", "k"),
        ("Detached", "custom", "k"),
        ("Hosted", "custom", "k"),
        ("SingletonHosted", "custom", "k"),
    ],
)
def test_a_klusterlet_is_found_from_its_one_namespace(mode, spec_namespace, namespace):
    caches = Caches(Klusterlet(name="k", mode=mode, spec_namespace=spec_namespace))

    found = {
        each: keys
        for each in (AGENT, "custom", "k", "other")
        if (keys := routing.klusterlets_for_namespace(each, caches))
    }

    assert found == {namespace: [Key("", "k")]}


@pytest.mark.parametrize(
    ("namespace", "name", "keys"),
    [
        (AGENT, "bootstrap-hub-kubeconfig", ["k"]),
        (AGENT, "hub-kubeconfig-secret", ["k"]),
        (AGENT, "external-managed-kubeconfig", ["k"]),
        ("detached", "external-managed-kubeconfig", ["detached"]),
        (AGENT, "external-managed-kubeconfig-work", []),
        (AGENT, "signer-secret", []),
        ("other", "hub-kubeconfig-secret", []),
    ],
)
def test_klusterlet_secrets(namespace, name, keys):
    owners = Klusterlet(name="k"), Klusterlet(name="detached", mode="Detached")
    assert woken(routing.klusterlet_secret_keys, namespace, name, *owners) == keys


@pytest.mark.parametrize(
    ("namespace", "name", "keys"),
    [
        pytest.param(AGENT, "k-registration-agent", ["k"], id="old registration"),
        pytest.param(AGENT, "k-work-agent", ["k"], id="old work"),
        pytest.param("detached", "detached-work-agent", ["detached"], id="old detached"),
        pytest.param(AGENT, "k-agent", ["k"], id="current singleton"),
        pytest.param(AGENT, "anything-agent", ["k"], id="current suffix"),
        (AGENT, "reagent", []),
        (AGENT, "k-agent-proxy", []),
        ("other", "k-agent", []),
    ],
)
def test_klusterlet_deployments(namespace, name, keys):
    owners = Klusterlet(name="k"), Klusterlet(name="detached", mode="Detached")
    assert woken(routing.klusterlet_deployment_keys, namespace, name, *owners) == keys


@pytest.mark.parametrize(
    ("name", "wakes"),
    [
        pytest.param("m-registration-controller", True, id="old registration"),
        pytest.param("m-work-controller", True, id="old work"),
        pytest.param("m-placement-controller", True, id="old placement"),
        pytest.param("m-registration-webhook", True, id="current registration webhook"),
        pytest.param("m-work-webhook", True, id="current work webhook"),
        pytest.param("m-addon-webhook", True, id="current add-on webhook"),
        pytest.param("m-addon-manager-controller", True, id="current add-on manager"),
        ("m-controller", False),
        ("m-registration-agent", False),
    ],
)
def test_hub_deployment_names(name, wakes):
    keys = woken(routing.cluster_manager_deployment_keys, HUB, name, ClusterManager(name="m"))
    assert keys == (["m"] if wakes else [])


@pytest.mark.parametrize(
    ("route", "name"),
    [
        (routing.cluster_manager_deployment_keys, "m-placement-controller"),
        (routing.cluster_manager_configmap_keys, "ca-bundle-configmap"),
        (routing.cluster_manager_configmap_keys, "any-name-as-of-old"),
        (routing.cluster_manager_secret_keys, "signer-secret"),
        (routing.cluster_manager_secret_keys, "registration-webhook-serving-cert"),
        (routing.cluster_manager_secret_keys, "work-webhook-serving-cert"),
        (routing.cluster_manager_secret_keys, "addon-webhook-serving-cert"),
    ],
)
@pytest.mark.parametrize(
    ("mode", "namespaces"),
    [
        pytest.param("", {HUB, "m"}, id="old, without a mode"),
        pytest.param("Default", {HUB, "m"}, id="current default"),
        pytest.param("Hosted", {"m"}, id="current hosted"),
    ],
)
def test_hub_objects_wake_their_cluster_manager(route, name, mode, namespaces):
    manager = ClusterManager(name="m", mode=mode)
    found = {each: keys for each in (HUB, "m", "x") if (keys := woken(route, each, name, manager))}
    assert found == {each: ["m"] for each in namespaces}


@pytest.mark.parametrize("name", ["grpc-server-serving-cert", "placement-debug-serving-cert", "x"])
def test_hub_secrets_that_we_do_not_manage_wake_nothing(name):
    assert not woken(routing.cluster_manager_secret_keys, HUB, name, ClusterManager(name="m"))


def test_every_matching_owner_is_woken_once():
    klusterlets = Klusterlet(name="b", spec_namespace="a"), Klusterlet(name="a", mode="Hosted")
    managers = ClusterManager(name="m"), ClusterManager(name=HUB)

    assert woken(routing.klusterlet_deployment_keys, "a", "a-agent", *klusterlets) == ["a", "b"]
    assert woken(routing.cluster_manager_configmap_keys, HUB, "x", *managers) == ["m", HUB]


def test_routing_follows_a_klusterlet_that_moves():
    caches = Caches(klusterlet := Klusterlet(name="k"))
    assert routing.klusterlets_for_namespace(AGENT, caches) == [klusterlet.key]

    caches.cached(KLUSTERLETS).put(klusterlet.key, replace(klusterlet, mode="Hosted"))

    assert routing.klusterlets_for_namespace(AGENT, caches) == []
    assert routing.klusterlets_for_namespace("k", caches) == [klusterlet.key]


def test_an_unreadable_klusterlet_does_not_hide_the_others():
    caches, broken = Caches(Klusterlet(name="k")), Key("", "broken")
    caches.cached(KLUSTERLETS).put(broken, Unreadable("Klusterlet", broken, "uid", "1", "bad"))

    assert routing.klusterlets_for_namespace(AGENT, caches) == [Key("", "k")]


@pytest.mark.parametrize(
    ("change", "wakes"),
    [
        ({"conditions": (Condition(type="Applied", status="True"),)}, False),
        ({"version": "2"}, False),
        ({"generation": 2}, True),
        ({"uid": "recreated"}, True),
        ({"deleting": True}, True),
        ({"paused": True}, True),
    ],
)
def test_only_more_than_status_wakes_an_owner(change, wakes):
    owner = Klusterlet(name="k")
    assert routing.more_than_status(owner, replace(owner, **change)) is wakes
    assert routing.more_than_status(None, owner)
    assert routing.more_than_status(owner, None)
