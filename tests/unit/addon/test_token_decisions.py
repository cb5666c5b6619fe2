import pytest

from ocm_async.addons.controllers.token import READY, is_transient, vouches_for, wants_tokens
from ocm_async.apis.addon import GROUP, ManagedClusterAddOn
from ocm_async.apis.base import codec
from ocm_async.apis.core import ServiceAccount
from ocm_async.apis.meta import Condition
from ocm_async.kube.errors import Conflict, Forbidden, Unavailable

HUB_CLIENT = {"signerName": "kubernetes.io/kube-apiserver-client"}
TOKEN = {"type": "kubeClient", "kubeClient": {"driver": "token"}}
CSR = {"type": "kubeClient", "kubeClient": {"driver": "csr"}}
TRUE = Condition(type=READY, status="True", message="ServiceAccount c/a-agent (UID: u1) is ready")
FALSE = Condition(type=READY, status="False", message=TRUE.message)


@pytest.mark.parametrize(
    ("status", "wanted"),
    [
        ({}, False),
        ({"registrations": [HUB_CLIENT], "kubeClientDriver": "token"}, True),
        ({"registrations": [HUB_CLIENT], "kubeClientDriver": "csr"}, False),
        ({"registrations": [HUB_CLIENT]}, False),
        ({"registrations": [{"signerName": "example.com/x"}], "kubeClientDriver": "token"}, False),
        ({"kubeClientDriver": "token"}, False),
        ({"registrations": [{"type": "customSigner"}, TOKEN]}, True),
        ({"registrations": [{"type": "kubeClient"}, TOKEN]}, True),
        ({"registrations": [CSR, TOKEN]}, False),
        ({"registrations": [{"type": "kubeClient", "kubeClient": {}}, TOKEN]}, False),
    ],
)
def test_the_first_hub_client_registration_decides(status, wanted):
    version = "v1beta1" if "type" in str(status) else "v1alpha1"
    body = {"apiVersion": f"{GROUP}/{version}", "metadata": {"name": "a"}, "status": status}
    addon = codec.decode(ManagedClusterAddOn, body)
    assert wants_tokens(addon) is wanted


@pytest.mark.parametrize(
    ("stored", "uid", "vouches"),
    [(TRUE, "u1", True), (TRUE, "u2", False), (FALSE, "u1", False), (None, "u1", False)],
)
def test_only_a_true_condition_with_the_live_uid_vouches(stored, uid, vouches):
    assert vouches_for(stored, ServiceAccount(namespace="c", name="a-agent", uid=uid)) is vouches


@pytest.mark.parametrize(
    ("error", "stored", "failures", "blip"),
    [
        (Unavailable("down"), TRUE, 0, True),
        (Unavailable("down"), TRUE, 10, False),
        (Unavailable("down"), None, 0, False),
        (Conflict(409, "stale"), None, 0, True),
        (Conflict(409, "stale"), TRUE, 10, True),
        (Forbidden(403, "no"), TRUE, 0, False),
    ],
)
def test_which_failures_are_retried_in_silence(error, stored, failures, blip):
    assert is_transient([error], stored, failures) is blip
