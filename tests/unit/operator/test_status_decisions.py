"""Every row is written out in full, since upstream must find the very bytes that it would write."""

import pytest

from ocm_async.apis.apps import Deployment
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Key, Unreadable, UnreadableError
from ocm_async.apis.meta import Condition
from ocm_async.apis.operator import ClusterManager, Klusterlet
from ocm_async.operator.clustermanager import status as clustermanager_status
from ocm_async.operator.conditions import Diagnosis
from ocm_async.operator.klusterlet import status as klusterlet_status
from ocm_async.operator.sources import KLUSTERLETS
from ocm_async.runtime import set_conditions
from ocm_async.runtime.cache.store import Store

KLUSTERLET = Klusterlet(name="k", spec_namespace="ns", generation=7)
MANAGER = ClusterManager(name="m", mode="Hosted", generation=7)
UP, PARTLY, DOWN, ZERO, SURGING = (3, 3), (3, 1), (3, 0), (0, 0), (2, 3)


def deployments(namespace, counts):
    """`counts` maps a name to the wanted and the available replicas, or to None for absence."""
    store = Store()
    for name, count in counts.items():
        if count:
            found = Deployment(
                namespace=namespace, name=name, replicas=count[0], available=count[1]
            )
            store.put(found.key, found)
    return store


def rows(conditions):
    assert {each.observed_generation for each in conditions} == {7}
    return {each.type: f"{each.status} {each.reason}: {each.message}" for each in conditions}


def agents(registration, work):
    store = deployments("ns", {"k-registration-agent": registration, "k-work-agent": work})
    return rows(klusterlet_status.conditions(KLUSTERLET, store))


def hub(controller=UP, webhook=UP, placement=UP):
    counts = {
        "m-registration-controller": controller,
        "m-registration-webhook": webhook,
        "m-placement-controller": placement,
    }
    return rows(clustermanager_status.conditions(MANAGER, deployments("m", counts)))


AGENT_ABSENT = (
    'GetDeploymentFailed: Failed to get deployment "ns" "{0}": deployments.apps "{0}" not found'
)
NO_PODS = 'NoAvailablePods: 0 of requested instances are available of deployment "ns" "{0}"'
READY = "True KlusterletAvailable: deployments are ready: k-registration-agent,k-work-agent"


@pytest.mark.parametrize(
    ("registration", "work", "row"),
    [
        (None, None, "False " + AGENT_ABSENT.format("k-registration-agent")),
        (UP, None, "False " + AGENT_ABSENT.format("k-work-agent")),
        (DOWN, None, "False " + NO_PODS.format("k-registration-agent")),
        (UP, DOWN, "False " + NO_PODS.format("k-work-agent")),
        (UP, ZERO, "False " + NO_PODS.format("k-work-agent")),
        (PARTLY, PARTLY, READY),
        (UP, UP, READY),
    ],
)
def test_available(registration, work, row):
    assert agents(registration, work)["Available"] == row


@pytest.mark.parametrize(
    ("count", "row"),
    [
        (None, "True " + AGENT_ABSENT),
        (
            PARTLY,
            "True UnavailablePods: "
            '2 of requested instances are unavailable of deployment "ns" "{0}"',
        ),
        (UP, "False DeploymentsFunctional: deployments replicas are desired: 3"),
        (SURGING, "False DeploymentsFunctional: deployments replicas are desired: 2"),
        (ZERO, "False DeploymentsFunctional: deployments replicas are desired: 0"),
    ],
)
def test_each_agent_is_degraded_by_its_own_deployment(count, row):
    assert agents(count, DOWN)["RegistrationDesiredDegraded"] == row.format("k-registration-agent")
    assert agents(DOWN, count)["WorkDesiredDegraded"] == row.format("k-work-agent")


@pytest.mark.parametrize(("mode", "namespace"), [("Singleton", "ns"), ("SingletonHosted", "k")])
def test_a_singleton_has_one_deployment_in_both_roles(mode, namespace):
    klusterlet = Klusterlet(name="k", mode=mode, spec_namespace="ns", generation=7)

    found = klusterlet_status.conditions(klusterlet, deployments(namespace, {"k-agent": UP}))

    functional = "False DeploymentsFunctional: deployments replicas are desired: 3"
    assert list(rows(found).items()) == [
        ("Available", "True KlusterletAvailable: deployments are ready: k-agent"),
        ("RegistrationDesiredDegraded", functional),
        ("WorkDesiredDegraded", functional),
    ]


REGISTRATION_ABSENT = (
    "True GetRegistrationDeploymentFailed: "
    'Failed to get registration deployment "m" "{0}": deployment.apps "{0}" not found'
)
REGISTRATION_SHORT = (
    "True UnavailableRegistrationPod: "
    '2 of requested instances are unavailable of registration deployment "m" "{0}"'
)


@pytest.mark.parametrize(
    ("controller", "webhook", "row"),
    [
        (None, None, REGISTRATION_ABSENT.format("m-registration-controller")),
        (UP, None, REGISTRATION_ABSENT.format("m-registration-webhook")),
        (PARTLY, None, REGISTRATION_SHORT.format("m-registration-controller")),
        (UP, PARTLY, REGISTRATION_SHORT.format("m-registration-webhook")),
        (UP, UP, "False RegistrationFunctional: Registration is managing credentials"),
        (ZERO, ZERO, "False RegistrationFunctional: Registration is managing credentials"),
    ],
)
def test_hub_registration(controller, webhook, row):
    assert hub(controller, webhook, placement=None)["HubRegistrationDegraded"] == row


@pytest.mark.parametrize(
    ("count", "row"),
    [
        (
            None,
            'True GetPlacementDeploymentFailed: Failed to get placement deployment "m" '
            '"m-placement-controller": deployment.apps "m-placement-controller" not found',
        ),
        (
            PARTLY,
            "True UnavailablePlacementPod: 2 of requested instances are unavailable of "
            'placement deployment "m" "m-placement-controller"',
        ),
        (UP, "False PlacementFunctional: Placement is scheduling placement decisions"),
    ],
)
def test_hub_placement(count, row):
    assert hub(None, None, count)["HubPlacementDegraded"] == row


def test_unset_counts_mean_one_replica_wanted_and_none_available():
    body = {"metadata": {"name": "d"}, "spec": {}, "status": {}}
    assert codec.decode(Deployment, body).unavailable == 1


def test_an_unreadable_deployment_is_not_reported_as_absent():
    store, key = Store(), Key("ns", "k-work-agent")
    store.put(key, Unreadable("Deployment", key, "uid", "1", "bad"))

    with pytest.raises(UnreadableError):
        klusterlet_status.conditions(KLUSTERLET, store)


@pytest.mark.parametrize(("status", "time_moves"), [(True, False), (False, True)])
def test_a_condition_is_updated_in_place(status, time_moves):
    stored = tuple(
        Condition(type=name, status="True", last_transition_time="then") for name in "ABC"
    )
    owner = Klusterlet(name="k", conditions=stored)
    wanted = [Diagnosis(status, "Reason", "text").as_condition(name, 1) for name in "DB"]

    a, b, c, d = set_conditions(KLUSTERLETS, owner, wanted).edit(owner).conditions

    assert (a, b.type, b.message, c, d.type) == (stored[0], "B", "text", stored[2], "D")
    assert (b.last_transition_time != "then") is time_moves
