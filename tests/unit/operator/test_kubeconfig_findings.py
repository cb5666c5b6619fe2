"""Every row is written out in full, since upstream must find the very bytes that it would write."""

import socket

import orjson
import pytest

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import Secret, to_base64
from ocm_async.operator.conditions import Diagnosis
from ocm_async.operator.klusterlet import kubeconfigs
from ocm_async.operator.klusterlet.kubeconfigs import Obstacle, Untestable
from ocm_async.sandbox.pki import Authority

KEY = Key("ns", "s")
ATTRIBUTES = (
    "&ResourceAttributes{{Namespace:,Verb:{},Group:{},Version:,Resource:{},Subresource:,Name:,"
    "FieldSelector:nil,LabelSelector:nil,}}"
)
GET_REQUESTS = ATTRIBUTES.format("get", "certificates.k8s.io", "certificatesigningrequests")
CREATE_CLUSTER = ATTRIBUTES.format(
    "create", "cluster.open-cluster-management.io", "managedclusters"
)


def kubeconfig(cluster=None, user=None):
    return orjson.dumps(
        {
            "clusters": [{"name": "c", "cluster": {"server": "<host>", **(cluster or {})}}],
            "users": [{"name": "u", "user": user or {"token": "t"}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
    )


@pytest.fixture
def host():
    """A server that must get no connection, since the tests answer the reviews themselves."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"https://127.0.0.1:{server.getsockname()[1]}/"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def secret(data, host, created=""):
    if data is None:
        return None
    encoded = {name: to_base64(it.replace(b"<host>", host.encode())) for name, it in data.items()}
    return Secret(namespace="ns", name="s", data=encoded, created=created)


GOOD, BROKEN = {"kubeconfig": kubeconfig()}, {"kubeconfig": b"{}"}


async def allows(connection, rights):
    return None


async def denies(connection, rights):
    return Obstacle(rights[0], None)


async def fails(connection, rights):
    return Obstacle(rights[0], "no route")


def row(finding, host):
    return f"{finding.status} {finding.reason}: {finding.message}".replace(host, "<host>")


@pytest.mark.parametrize(
    ("data", "cluster", "review", "expected"),
    [
        (
            None,
            "",
            None,
            "True HubKubeConfigSecretMissing: "
            'Failed to get hub kubeconfig secret "ns" "s": secrets "s" not found',
        ),
        (
            {},
            "",
            None,
            'True HubKubeConfigMissing: Failed to get kubeconfig from `kubectl get secret -n "ns" '
            "\"s\" -ojsonpath='{.data.kubeconfig}'`. This is set by the klusterlet registration "
            "deployment, but the CSR must be approved by the cluster-admin on the hub.",
        ),
        (
            BROKEN,
            "",
            None,
            "True HubKubeConfigError: Failed to build hub kube client with hub config secret "
            '"ns" "s": it sets no current-context',
        ),
        (
            GOOD,
            "",
            None,
            'True ClusterNameMissing: Failed to get cluster name from `kubectl get secret -n "ns" '
            "\"s\" -ojsonpath='{.data.cluster-name}'`. This is set by the klusterlet registration "
            "deployment.",
        ),
        (
            GOOD,
            "c1",
            fails,
            f"True HubKubeConfigError: Failed to create {GET_REQUESTS} with hub config secret "
            f'"ns"/"s" to apiserver <host>: no route',
        ),
        (
            GOOD,
            "c1",
            denies,
            f"True HubKubeConfigUnauthorized: Operation for resource {GET_REQUESTS} is not allowed "
            f'with hub config secret "ns"/"s" to apiserver <host>',
        ),
        (
            GOOD,
            "c1",
            allows,
            "False HubConnectionFunctional: "
            "Hub kubeconfig secret ns/s to apiserver <host> is working",
        ),
    ],
    ids=["absent", "no key", "broken", "no name", "fails", "denied", "works"],
)
async def test_hub_secret(host, data, cluster, review, expected):
    finding = await kubeconfigs.hub_degraded(KEY, secret(data, host), cluster, review)
    assert row(finding, host) == expected


UNBUILT = (
    "True BootstrapSecretError: Failed to build bootstrap kube client with bootstrap secret "
    '"ns"/"s" to apiserver : '
)


@pytest.mark.parametrize(
    ("data", "review", "expected"),
    [
        (
            None,
            None,
            'True BootstrapSecretMissing: Failed to get bootstrap secret "ns" "s": '
            'secrets "s" not found',
        ),
        ({}, None, UNBUILT + 'unable to find kubeconfig in secret "ns" "s"'),
        (BROKEN, None, UNBUILT + "it sets no current-context"),
        (
            GOOD,
            fails,
            f"True BootstrapSecretError: Failed to create {CREATE_CLUSTER} with bootstrap secret "
            '"ns" "s": no route',
        ),
        (
            GOOD,
            denies,
            f"True BootstrapSecretUnauthorized: Operation for resource {CREATE_CLUSTER} is not "
            f'allowed with bootstrap secret "ns"/"s" to apiserver <host>',
        ),
        (
            GOOD,
            allows,
            "False BootstrapSecretFunctional: "
            "Bootstrap secret ns/s to apiserver <host> is configured correctly",
        ),
    ],
    ids=["absent", "no key", "broken", "fails", "denied", "works"],
)
async def test_bootstrap_secret(host, data, review, expected):
    finding = await kubeconfigs.bootstrap_degraded(KEY, secret(data, host), review)
    assert row(finding, host) == expected


UNPREPARED = "False KlusterletPrepareFailed: Failed to build managed cluster clients: "


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (None, UNPREPARED + 'secrets "s" not found'),
        ({}, UNPREPARED + 'unable to find kubeconfig in secret "ns" "s"'),
        (BROKEN, UNPREPARED + "it sets no current-context"),
        (
            GOOD,
            "True KlusterletPrepared: Klusterlet is ready to apply, the external managed "
            "kubeconfig secret was created at: 2026-01-02T03:04:05Z",
        ),
    ],
    ids=["absent", "no key", "broken", "works"],
)
async def test_ready_to_apply(host, data, expected):
    found = secret(data, host, created="2026-01-02T03:04:05Z")
    assert row(await kubeconfigs.ready_to_apply(KEY, found), host) == expected


def test_two_findings_are_joined_with_the_bootstrap_one_first():
    joined = kubeconfigs.both_degraded(Diagnosis(False, "B", "one"), Diagnosis(True, "H", "two"))
    assert joined == (True, "B,H", "one\ntwo")


@pytest.mark.parametrize(("first", "second"), [("b" * 10**6, "h"), ("b", "h" * 10**6)], ids="bh")
def test_long_messages_fit_the_crd_and_both_are_kept(first, second):
    joined = kubeconfigs.both_degraded(Diagnosis(True, "B", first), Diagnosis(True, "H", second))
    message = joined.as_condition("T", 1).message
    assert "b\nh" in message
    assert len(message) <= 32768


@pytest.mark.parametrize(("in_spec", "used"), [("from-spec", "from-spec"), ("", "from-secret")])
async def test_the_cluster_name_of_the_spec_wins(host, in_spec, used):
    async def denies_the_last(connection, rights):
        return Obstacle(rights[-1], None)

    found = secret({"kubeconfig": kubeconfig(), "cluster-name": b"from-secret"}, host)
    finding = await kubeconfigs.hub_degraded(KEY, found, in_spec, denies_the_last)

    assert (
        f"&ResourceAttributes{{Namespace:{used},Verb:update,Group:work.open-cluster-management.io,"
        "Version:,Resource:manifestworks,Subresource:status,Name:,FieldSelector:nil,"
        "LabelSelector:nil,}"
    ) in finding.message


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("exec", {"command": "./not-to-be-shown"}),
        ("auth-provider", {"name": "not-to-be-shown"}),
        ("tokenFile", "not-to-be-shown"),
        ("client-certificate", "not-to-be-shown"),
        ("client-key", "not-to-be-shown"),
        ("certificate-authority", "not-to-be-shown"),
    ],
)
async def test_a_program_or_a_file_gives_no_finding(host, field, value):
    section = "cluster" if field == "certificate-authority" else "user"
    found = secret({"kubeconfig": kubeconfig(**{section: {field: value}})}, host)

    for check in (
        kubeconfigs.hub_degraded(KEY, found, "c1", allows),
        kubeconfigs.bootstrap_degraded(KEY, found, allows),
        kubeconfigs.ready_to_apply(KEY, found),
    ):
        with pytest.raises(Untestable, match=f"Secret ns/s .* it sets {field},") as raised:
            await check
        assert "not-to-be-shown" not in str(raised.value)


@pytest.mark.parametrize(
    ("authority", "insecure", "certificate", "key", "ending"),
    [
        ("ca.crt", False, "a.crt", "a.key", "Klusterlet is ready to apply"),
        ("ca.crt", True, "a.crt", "a.key", "a certificate authority and insecure-skip-tls-verify"),
        ("a.key", False, "a.crt", "a.key", "certificate-authority-data holds no PEM certificate"),
        ("ca.crt", False, "a.key", "a.key", "client certificate is not a PEM certificate"),
        ("ca.crt", False, "a.crt", "b.key", "does not match the certificate"),
        ("ca.crt", False, "a.crt", "a.crt", "does not match the certificate"),
    ],
)
async def test_certificates_and_keys_are_checked_without_a_connection(
    host, tmp_path, authority, insecure, certificate, key, ending
):
    issuer = Authority(tmp_path)
    for name in "ab":
        issuer.issue(name)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    cluster = {
        "certificate-authority-data": to_base64(files[authority]),
        "insecure-skip-tls-verify": insecure,
    }
    content = kubeconfig(cluster, {"client-certificate": "tls.crt", "client-key": "tls.key"})
    found = secret(
        {"kubeconfig": content, "tls.crt": files[certificate], "tls.key": files[key]}, host
    )

    assert (await kubeconfigs.ready_to_apply(KEY, found)).message.endswith(ending)
