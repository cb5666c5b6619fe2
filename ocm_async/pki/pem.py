"""Read and write certificates and keys. What cannot be read is left out, and never quoted."""

import re
from collections.abc import Iterable
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

# The kinds of key that Go's TLS stack accepts.
PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def readable_certificates(text: bytes) -> list[x509.Certificate]:
    found = []
    for block in _CERTIFICATE.findall(text):
        with suppress(ValueError, x509.InvalidVersion):
            found.append(x509.load_pem_x509_certificate(block))
    return found


def key_of(certificate: x509.Certificate, text: bytes) -> PrivateKey | None:
    """The key in `text`, if it is the one that belongs to the certificate."""
    try:
        # OpenSSL's primality tests hold the GIL for 40 ms, which stalls the event loop even from
        # a thread. `_adds_up` finds a damaged key without them.
        key = serialization.load_pem_private_key(
            text, password=None, unsafe_skip_rsa_key_validation=True
        )
        if not isinstance(key, PrivateKey) or key.public_key() != certificate.public_key():
            return None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return None if isinstance(key, rsa.RSAPrivateKey) and not _adds_up(key) else key


def certificates_text(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def key_text(key: rsa.RSAPrivateKey) -> bytes:
    """PKCS#1, as upstream writes it."""
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _adds_up(key: rsa.RSAPrivateKey) -> bool:
    private = key.private_numbers()
    public = private.public_numbers
    return private.p * private.q == public.n and all(
        factor > 1 and private.d * public.e % (factor - 1) == 1 for factor in (private.p, private.q)
    )
