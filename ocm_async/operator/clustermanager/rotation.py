"""When a webhook certificate is due, and what replaces it. Time is always an argument.

Upstream's operator keeps our certificates, and we keep its, because the names and the 80% rule
are the same. The bundle is identical to the byte.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.x509.oid import ExtendedKeyUsageOID

from ocm_async.apis.meta import timestamp
from ocm_async.pki import pem, signing
from ocm_async.pki.signing import Pair

SIGNER_LIFETIME = timedelta(days=365)
SERVING_LIFETIME = timedelta(days=30)
MOST_IN_BUNDLE = 8  # regular rotation leaves two
_RENEW_AT = 0.8  # of a certificate's own validity
_SECOND = timedelta(seconds=1)


def why_signer_is_due(stored: Pair, now: datetime) -> str | None:
    if reason := _why_due(stored, now):
        return reason
    certificate = _first(stored)
    constraints = signing.extension(certificate, x509.BasicConstraints)
    is_authority = constraints.ca if constraints else certificate.version is x509.Version.v1
    return None if is_authority else "its certificate is not a CA's"


def why_serving_is_due(stored: Pair, host: str, bundle: bytes, now: datetime) -> str | None:
    if reason := _why_due(stored, now):
        return reason
    certificate = _first(stored)
    issuers = [it for it in pem.readable_certificates(bundle) if signing.issued_by(certificate, it)]
    if not issuers:
        return "its issuer is not in the CA bundle"
    if not any(signing.valid_at(issuer, now) for issuer in issuers):
        return "its issuer is not valid now"
    names = signing.extension(certificate, x509.SubjectAlternativeName) or ()
    hosts = {each.value for each in names if isinstance(each, x509.DNSName | x509.IPAddress)}
    return None if hosts == {host} else f"its names are not exactly {host}"


def bundle_with(signer: Pair, stored: bytes, now: datetime, served: Iterable[Pair] = ()) -> bytes:
    """Earlier signers stay until they expire, so that what they signed is still trusted.

    If there are too many, the latest of those that signed none of `served` go. They come from a
    signer that was replaced again and again, while the oldest may vouch for others' certificates.
    """
    certificates = dict.fromkeys([_first(signer), *pem.readable_certificates(stored)])
    kept = [each for each in certificates if each.not_valid_after_utc > now]
    if (excess := len(kept) - MOST_IN_BUNDLE) > 0:
        leaves = [it for pair in served for it in pem.readable_certificates(pair.certificates)[:1]]
        unused = [ca for ca in kept[1:] if not any(signing.issued_by(it, ca) for it in leaves)]
        dropped = set(unused[:excess])
        kept = [each for each in kept if each not in dropped]
    return pem.certificates_text(kept)


def new_signer(now: datetime) -> Pair:
    """Generates a key, so call it off the event loop."""
    key = signing.new_key()
    name = signing.name_of(f"cluster-manager-webhook@{int(now.timestamp())}")
    certificate = (
        signing.template(name, key, now, now + SIGNER_LIFETIME, authority=True)
        .issuer_name(name)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), False)
        .sign(key, hashes.SHA256())
    )
    return Pair(pem.certificates_text([certificate]), pem.key_text(key))


def new_serving(signer: Pair, host: str, now: datetime) -> Pair:
    """Generates a key, so call it off the event loop. The signer must not be due."""
    chain = pem.readable_certificates(signer.certificates)
    issuer = chain[0]
    issuer_key = pem.key_of(issuer, signer.key)
    assert issuer_key is not None
    key = signing.new_key()
    end = max(now, min(now + SERVING_LIFETIME, issuer.not_valid_after_utc - 2 * _SECOND))
    # No earlier than its issuer, or a short-lived one would make it due at once.
    issued = max(now, min(issuer.not_valid_before_utc, now) + signing.BACKDATE)
    digest = None if isinstance(issuer_key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    certificate = (
        signing.template(signing.name_of(host), key, issued, end, authority=False)
        .issuer_name(issuer.subject)
        .add_extension(signing.authority_identifier(issuer, issuer_key), False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False)
        .sign(issuer_key, digest)
    )
    return Pair(pem.certificates_text([certificate, *chain]), pem.key_text(key))


def _why_due(stored: Pair, now: datetime) -> str | None:
    certificates = pem.readable_certificates(stored.certificates)
    if not 0 < len(certificates) == stored.certificates.count(b"-----BEGIN CERTIFICATE-----"):
        return "its certificate is unreadable" if stored.certificates else "it has no certificate"
    start, end = certificates[0].not_valid_before_utc, certificates[0].not_valid_after_utc
    if now < start:
        return f"its certificate is not valid until {timestamp(start)}"
    if now > start + (end - start) * _RENEW_AT:
        return f"its certificate is past 80% of a validity that ends at {timestamp(end)}"
    # Upstream ignores the key, and so never recovers from losing one.
    if pem.key_of(certificates[0], stored.key) is None:
        return "its key is missing or does not match its certificate"
    return None


def _first(pair: Pair) -> x509.Certificate:
    return pem.readable_certificates(pair.certificates)[0]
