"""Requests and authorities, made as an agent and an administrator would make them."""

import warnings
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import NameOID

from ocm_async.pki.signing import Pair, key_usage

PEM = serialization.Encoding.PEM
HOST = "logs.addon.open-cluster-management.io"
KEYS = {
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
    "ec": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
}


def request_text(user, groups=(), *, fields=(), names=None, extensions=()):
    pairs = [*((NameOID.ORGANIZATION_NAME, it) for it in groups), (NameOID.COMMON_NAME, user)]
    # An agent's name is longer than X.509 allows.
    with warnings.catch_warnings(action="ignore"):
        subject = [x509.NameAttribute(*pair, _validate=False) for pair in (*pairs, *fields)]
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name(subject))
    for extension in (x509.SubjectAlternativeName(names or [x509.DNSName(HOST)]), *extensions):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(KEYS["ec"](), hashes.SHA256()).public_bytes(PEM)


def authority(
    kind="ec",
    left=timedelta(days=30),
    form=serialization.PrivateFormat.PKCS8,
    age=timedelta(days=9),
    ca=True,
    signs=True,
):
    key, now = KEYS[kind](), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{kind} authority")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - age, now + left)
        .add_extension(x509.BasicConstraints(ca=ca, path_length=None), critical=True)
        .add_extension(key_usage(authority=signs), critical=True)
        .sign(key, None if kind == "ed25519" else hashes.SHA256())
    )
    text = key.private_bytes(PEM, form, serialization.NoEncryption())
    return Pair(certificate.public_bytes(PEM), text)
