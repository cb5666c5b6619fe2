"""Make keys and certificates, and tell who issued one."""

import secrets  # noqa: TID251 (a serial number must never be predictable)
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import NameOID

from ocm_async.pki import pem

E = TypeVar("E", bound=x509.ExtensionType)

_LONGEST_COMMON_NAME = 64  # X.509's limit, which Go does not enforce
BACKDATE = timedelta(minutes=5)  # so that a node whose clock is behind accepts a new certificate


class Pair(NamedTuple):
    """The `tls.crt` and `tls.key` of a Secret. One that is absent is empty."""

    certificates: bytes
    key: bytes


def extension(certificate: x509.Certificate, kind: type[E]) -> E | None:
    malformed = (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType)
    with suppress(x509.ExtensionNotFound, *malformed):
        return certificate.extensions.get_extension_for_class(kind).value
    return None


def issued_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def valid_at(certificate: x509.Certificate, now: datetime) -> bool:
    return certificate.not_valid_before_utc <= now <= certificate.not_valid_after_utc


def authority_identifier(
    issuer: x509.Certificate, key: pem.PrivateKey
) -> x509.AuthorityKeyIdentifier:
    # Issuers derive their identifiers in different ways, and OpenSSL insists on the issuer's own.
    if identifier := extension(issuer, x509.SubjectKeyIdentifier):
        return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier)
    return x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())


def new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def name_of(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name[:_LONGEST_COMMON_NAME])])


def key_usage(authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_encipherment=True,
        key_cert_sign=authority,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )


def template(
    subject: x509.Name, key: rsa.RSAPrivateKey, now: datetime, end: datetime, authority: bool
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(secrets.randbits(63) or 1)
        .not_valid_before(now - BACKDATE)
        .not_valid_after(end)
        .add_extension(key_usage(authority), critical=True)
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
