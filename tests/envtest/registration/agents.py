"""Play a cluster's agent that asks for certificates, and the owner of a signing CA."""

import base64

from cryptography import x509

from ocm_async.apis.core import to_base64
from ocm_async.runtime import Right, impersonating
from tests.envtest.harness.access import allow
from tests.envtest.registration.world import FLEET_GROUP, group_of, user_of
from tests.unit.registration.keys import authority, request_text

CSR = "CertificateSigningRequest"
HUB_CLIENT = "kubernetes.io/kube-apiserver-client"
CUSTOM = "example.com/logs"
HOME = "open-cluster-management-hub"


async def ask(hub, name, cluster, signer_name=HUB_CLIENT, *, by=None, user=None, groups=(), **more):
    requester = f"system:open-cluster-management:{by or cluster}:x7k2"
    create = Right("certificates.k8s.io", "certificatesigningrequests", "", "create")
    await allow(hub, requester, [create])
    text = request_text(user or user_of(cluster), [group_of(cluster), FLEET_GROUP, *groups], **more)
    spec = {
        "signerName": signer_name,
        "request": to_base64(text),
        "usages": ["digital signature", "key encipherment", "client auth"],
    }
    labels = {
        "open-cluster-management.io/addon-name": "logs",
        "open-cluster-management.io/cluster-name": cluster,
    }
    await hub.resource(CSR)
    with impersonating(requester):
        await hub.create(CSR, name, labels=labels, spec=spec)


async def add_authority(hub, name, kind="ec"):
    pair = authority(kind)
    data = {"tls.crt": to_base64(pair.certificates), "tls.key": to_base64(pair.key)}
    await hub.ensure_namespace(HOME)
    await hub.create("Secret", f"{HOME}/{name}", type="kubernetes.io/tls", data=data)
    return x509.load_pem_x509_certificate(pair.certificates)


async def until_signed(hub, name):
    csr = await hub.until(CSR, name, lambda it: it["status"]["certificate"])
    return x509.load_pem_x509_certificate(base64.b64decode(csr["status"]["certificate"]))
