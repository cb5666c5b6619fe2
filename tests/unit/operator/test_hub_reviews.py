import pytest

from ocm_async.apis.operator import FeatureGate, Klusterlet
from ocm_async.operator.klusterlet import hub_rights


def test_the_reviews_and_their_order_are_upstreams():
    def listed(rights):
        return [str(right).replace(".open-cluster-management.io", "~") for right in rights]

    def each(verbs, target):
        return [f"{verb} {target}" for verb in verbs.split()]

    assert listed(hub_rights.to_bootstrap()) == [
        *each("create get", "managedclusters.cluster~"),
        *each("create get list watch", "certificatesigningrequests.certificates.k8s.io"),
    ]
    assert listed(hub_rights.to_run("C")) == [
        *each("get list watch", "certificatesigningrequests.certificates.k8s.io"),
        *each("get list update watch", "managedclusters.cluster~ named C"),
        *each("patch update", "managedclusters.cluster~/status named C"),
        *each("renew", "managedclusters.register~/clientcertificates"),
        *each("get update", "leases.coordination.k8s.io named managed-cluster-lease in C"),
        *each("create patch update", "events in C"),
        *each("create patch update", "events.events.k8s.io in C"),
        *each("get list watch update", "manifestworks.work~ in C"),
        *each("patch update", "manifestworks.work~/status in C"),
    ]


@pytest.mark.parametrize(
    ("gates", "enabled"),
    [
        ([], False),
        ([("Other", "Enable")], False),
        ([("Other", "Disable"), ("MultipleHubs", "Enable")], True),
        ([("MultipleHubs", "Disable"), ("MultipleHubs", "Enable")], False),
    ],
)
def test_the_first_multiple_hubs_gate_decides(gates, enabled):
    parsed = tuple(FeatureGate(feature=feature, mode=mode) for feature, mode in gates)
    assert Klusterlet(name="k", registration_gates=parsed).multiple_hubs is enabled
