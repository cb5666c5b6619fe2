import pytest

from ocm_async.addons.registration.templates import (
    BadTemplate,
    agent_namespace,
    permissions_of,
    signers_of,
)
from ocm_async.addons.render.decorators import DEFAULT_NAMESPACE
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base import codec


def template(*manifests, registration=()):
    spec = {
        "agentSpec": {"workload": {"manifests": list(manifests)}},
        "registration": list(registration),
    }
    return codec.decode(AddOnTemplate, {"metadata": {"name": "v1"}, "spec": spec})


def workload(kind, namespace, **spec):
    metadata = {"name": "agent", "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}


@pytest.mark.parametrize(
    ("manifests", "namespace"),
    [
        ([], DEFAULT_NAMESPACE),
        ([workload("StatefulSet", "a")], DEFAULT_NAMESPACE),
        ([workload("DaemonSet", "a"), workload("DaemonSet", "b")], "a"),
        (
            [workload("DaemonSet", "a"), workload("Deployment", "b"), workload("Deployment", "c")],
            "b",
        ),
        ([workload("DaemonSet", "a"), workload("Deployment", "")], "a"),
        ([workload("Deployment", ""), workload("DaemonSet", "a")], DEFAULT_NAMESPACE),
        ([workload("Deployment", "a", replicas="{{COUNT}}"), workload("Deployment", "b")], "b"),
        ([{"kind": "Deployment"}], None),
    ],
)
def test_the_agents_namespace_is_that_of_the_first_workload(manifests, namespace):
    assert agent_namespace(template(*manifests)) == namespace


@pytest.mark.parametrize("kind", ["CurrentCluster", "SingleNamespace"])
def test_a_permission_needs_its_body(kind):
    entry = {"type": "KubeClient", "kubeClient": {"hubPermissions": [{"type": kind}]}}
    with pytest.raises(BadTemplate, match=f"is required when the HubPermission type is {kind}"):
        permissions_of(template(registration=[entry]))


def test_a_custom_signer_is_never_one_of_kubernetes():
    signer = {"signerName": "kubernetes.io/kube-apiserver-client"}
    with pytest.raises(BadTemplate, match="belongs to Kubernetes"):
        signers_of(template(registration=[{"type": "CustomSigner", "customSigner": signer}]))
