from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.x509.oid import NameOID

from ocm_async.addons.registration.approval import GRPC_SERVER, objection
from ocm_async.addons.registration.identity import Agent
from ocm_async.apis.addon_template import TemplateSigner, TemplateSubject
from ocm_async.apis.base import codec
from ocm_async.apis.certificates import SigningRequest
from ocm_async.pki.requests import read_request
from tests.unit.registration.keys import request_text

pytestmark = pytest.mark.filterwarnings("ignore:Attribute's length must be")

PREFIX = "system:open-cluster-management"
GROUPS = [f"{PREFIX}:cluster:c1:addon:logs", f"{PREFIX}:addon:logs"]
USER = f"{GROUPS[0]}:agent:logs-agent"
USAGES = ("digital signature", "key encipherment", "client auth")


def judged(text=None, signers=(), **fields):
    fields = {"user": f"{PREFIX}:c1:x7k2", "usages": USAGES} | fields
    csr = SigningRequest(name="addon-c1-logs-1", signer="", **fields)
    request = read_request(text or request_text(USER, GROUPS))
    return objection(csr, request, Agent("c1", "logs"), signers)


@pytest.mark.parametrize(
    ("requester", "approved"),
    [
        ({}, True),
        ({"user": "arn-of-a-role", "groups": ("open-cluster-management:c1",)}, True),
        ({"user": GRPC_SERVER, "forwarded_user": f"{PREFIX}:c1:x7k2"}, True),
        ({"user": GRPC_SERVER, "forwarded_user": f"{PREFIX}:c2:x7k2"}, False),
        ({"user": GRPC_SERVER}, False),
        ({"user": "someone", "forwarded_user": f"{PREFIX}:c1:x7k2"}, False),
        ({"user": "arn-of-a-role", "groups": ("open-cluster-management:c10",)}, False),
        *(({"user": f"{PREFIX}:{rest}"}, False) for rest in ("c10:x", "c1", "c1:", "c1:x:y")),
    ],
)
def test_the_requester_must_be_that_very_cluster(requester, approved):
    assert judged(**requester) == (
        None if approved else "it was not requested by the agent of cluster c1"
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (request_text(USER, [*GROUPS, "system:authenticated"]), None),
        (request_text(USER, [*GROUPS, "team"]), "its subject"),
        (request_text(USER, GROUPS[:1]), "its subject"),
        (request_text("someone", GROUPS), "its subject"),
        (request_text(USER, GROUPS, fields=[(NameOID.COMMON_NAME, "second")]), "its subject"),
        (
            request_text(USER, GROUPS, fields=[(NameOID.ORGANIZATIONAL_UNIT_NAME, "u")]),
            "its subject",
        ),
        (request_text(USER, GROUPS, fields=[(NameOID.USER_ID, "1")]), "it asks for a name"),
        (request_text(USER, GROUPS, names=[x509.DNSName("example.com")]), "it asks for a name"),
        (
            request_text(USER, GROUPS, names=[x509.IPAddress(ip_address("192.0.2.1"))]),
            "it asks for a name",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("signers", [(), [TemplateSigner(signer_name="example.com/logs")]])
def test_the_request_must_name_the_agent_and_nothing_else(text, problem, signers):
    found = judged(text, signers)
    assert found.startswith(problem) if problem else found is None


def test_a_hub_client_gets_a_clients_usages_only():
    assert judged(usages=("digital signature", "client auth")) is None
    assert judged(usages=("digital signature",)).startswith("its usages")
    assert judged(usages=(*USAGES, "server auth")).startswith("its usages")


def test_a_custom_signers_subject_is_the_templates_with_the_agents_default_for_no_user():
    subject = TemplateSubject(groups=("team",), organization_units=("ops",))
    signers = [TemplateSigner(signer_name="example.com/logs", subject=subject)]
    unit = [(NameOID.ORGANIZATIONAL_UNIT_NAME, "ops")]
    assert judged(request_text(f"{GROUPS[0]}:agent:logs", ["team"], fields=unit), signers) is None
    assert judged(signers=signers).startswith("its subject")


IAM = {"user": "arn-of-a-role", "groups": ("open-cluster-management:c1",)}


@pytest.mark.parametrize(
    ("user", "requester", "approved"),
    [
        (f"{GROUPS[0]}:agent:x7k2", {}, True),
        (
            f"{GROUPS[0]}:agent:x7k2",
            {"user": GRPC_SERVER, "forwarded_user": f"{PREFIX}:c1:x7k2"},
            True,
        ),
        (f"{GROUPS[0]}:agent:x7k2", IAM, True),
        (f"{GROUPS[0]}:agent:other", {}, False),
        (f"{GROUPS[0]}:agent:", IAM, False),
        (f"{GROUPS[0]}:agent:x:x7k2", IAM, False),
        (f"{PREFIX}:cluster:c2:addon:logs:agent:x7k2", {}, False),
        (f"{PREFIX}:cluster:c1:addon:other:agent:x7k2", IAM, False),
    ],
)
def test_up_to_v1_2_a_klusterlet_fills_in_its_own_id(user, requester, approved):
    signers = [TemplateSigner(signer_name="example.com/logs", subject=TemplateSubject())]
    assert (judged(request_text(user, []), signers, **requester) is None) is approved


@pytest.mark.parametrize(
    ("signer", "status", "kept"),
    [
        ("kubernetes.io/kube-apiserver-client", {}, True),
        ("kubernetes.io/kube-apiserver-client", {"conditions": [{"type": "Approved"}]}, False),
        ("example.com/logs", {"conditions": [{"type": "Approved"}]}, True),
        ("example.com/logs", {"conditions": [{"type": "Approved"}], "certificate": "AAAA"}, False),
        ("example.com/logs", {"conditions": [{"type": "Denied"}]}, False),
        ("example.com/logs", {"conditions": [{"type": "Approved"}, {"type": "Failed"}]}, False),
    ],
)
def test_a_settled_csr_is_cached_without_its_request(signer, status, kept):
    spec = {"signerName": signer, "request": "BBBB"}
    csr = codec.decode(SigningRequest, {"metadata": {"name": "a"}, "spec": spec, "status": status})
    assert (csr.request, csr.settled) == (("BBBB", False) if kept else ("", True))
