import re
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ocm_async.operator.clustermanager import rotation
from ocm_async.operator.clustermanager.rotation import Pair
from ocm_async.pki import pem

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
HOST = "cluster-manager-registration-webhook.open-cluster-management-hub.svc"
GARBLED = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
AUTHORITY = x509.BasicConstraints(ca=True, path_length=None)


@pytest.fixture(scope="module")
def signer():
    return rotation.new_signer(NOW)


@pytest.fixture(scope="module")
def namesake():
    """Another signer, made in the same second."""
    return rotation.new_signer(NOW)


@pytest.fixture(scope="module")
def serving(signer):
    return rotation.new_serving(signer, HOST, NOW)


def first(pair):
    return x509.load_pem_x509_certificate(pair.certificates)


def extension(pair, kind):
    return first(pair).extensions.get_extension_for_class(kind).value


def foreign(common_name, added, *, key=None, issuer=None, days=30):
    """A certificate as another tool makes it: a PKCS#8 key, and no limit on the name's length."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name, _validate=False)])
    signing_key = serialization.load_pem_private_key(issuer.key, None) if issuer else key
    digest = None if isinstance(signing_key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(first(issuer).subject if issuer else name)
        .public_key(key.public_key())
        .serial_number(1)
        .not_valid_before(NOW)
        .not_valid_after(NOW + days * DAY)
        .add_extension(added, critical=False)
        .sign(signing_key, digest)
    )
    key_text = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Pair(pem.certificates_text([certificate]), key_text)


def test_both_kinds_have_upstreams_shape(signer, serving):
    for pair, days, authority in ((signer, 365, True), (serving, 30, False)):
        certificate, usage = first(pair), extension(pair, x509.KeyUsage)
        assert certificate.not_valid_before_utc == NOW - timedelta(minutes=5)
        assert certificate.not_valid_after_utc == NOW + days * DAY
        assert certificate.public_key().key_size == 2048
        assert certificate.signature_hash_algorithm.name == "sha256"
        assert 0 < certificate.serial_number < 2**63
        assert pair.key.startswith(b"-----BEGIN RSA PRIVATE KEY-----\n")
        assert (usage.digital_signature, usage.key_encipherment) == (True, True)
        assert usage.key_cert_sign is extension(pair, x509.BasicConstraints).ca is authority
        assert (
            extension(pair, x509.AuthorityKeyIdentifier).key_identifier
            == extension(signer, x509.SubjectKeyIdentifier).digest
        )
    assert first(signer).subject.rfc4514_string() == "CN=cluster-manager-webhook@1893456000"
    assert first(serving).subject.rfc4514_string() == f"CN={HOST[:64]}"
    assert list(extension(serving, x509.SubjectAlternativeName)) == [x509.DNSName(HOST)]
    assert list(extension(serving, x509.ExtendedKeyUsage)) == [ExtendedKeyUsageOID.SERVER_AUTH]
    assert pem.readable_certificates(serving.certificates)[1:] == [first(signer)]


@pytest.mark.parametrize(("offset", "due"), [(-SECOND, False), (SECOND, True), (400 * DAY, True)])
def test_renewal_comes_at_four_fifths_of_the_validity(signer, serving, offset, due):
    offset -= timedelta(minutes=1)  # a fifth of the backdating
    reasons = [
        rotation.why_signer_is_due(signer, NOW + 292 * DAY + offset),
        rotation.why_serving_is_due(serving, HOST, signer.certificates, NOW + 24 * DAY + offset),
    ]
    assert [reason and "past 80%" in reason for reason in reasons] == [due or None] * 2


def with_wrong_exponent(key_text):
    good = serialization.load_pem_private_key(key_text, None).private_numbers()
    bad = rsa.RSAPrivateNumbers(
        good.p, good.q, good.d + 2, good.dmp1 + 2, good.dmq1, good.iqmp, good.public_numbers
    )
    return pem.key_text(bad.private_key(unsafe_skip_rsa_key_validation=True))


DAMAGE = {
    "no certificate": (lambda it, other: Pair(b"", it.key), "it has no certificate"),
    "not PEM": (lambda it, other: Pair(b"text", it.key), "unreadable"),
    "garbled first": (lambda it, other: Pair(GARBLED + it.certificates, it.key), "unreadable"),
    "garbled chain": (lambda it, other: Pair(it.certificates + GARBLED, it.key), "unreadable"),
    "no key": (lambda it, other: Pair(it.certificates, b""), "its key"),
    "cut key": (lambda it, other: Pair(it.certificates, it.key[:500]), "its key"),
    "another key": (lambda it, other: Pair(it.certificates, other.key), "its key"),
    "corrupt key": (lambda it, other: it._replace(key=with_wrong_exponent(it.key)), "its key"),
}


@pytest.mark.parametrize(("damage", "reason"), DAMAGE.values(), ids=DAMAGE)
def test_damage_makes_either_kind_due(signer, serving, namesake, damage, reason):
    assert reason in rotation.why_signer_is_due(damage(signer, namesake), NOW)
    assert reason in rotation.why_serving_is_due(
        damage(serving, namesake), HOST, signer.certificates, NOW
    )


def test_a_signer_must_be_an_authority(serving):
    assert rotation.why_signer_is_due(serving, NOW) == "its certificate is not a CA's"


def test_an_issuer_counts_by_its_signature_and_not_by_its_name(signer, serving, namesake):
    def why(bundle):
        return rotation.why_serving_is_due(serving, HOST, bundle, NOW)

    assert why(b"") == why(namesake.certificates) == "its issuer is not in the CA bundle"
    assert why(namesake.certificates + signer.certificates) is None


@pytest.mark.filterwarnings("ignore:Attribute's length")
@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ([x509.DNSName(HOST)], True),
        ([x509.DNSName("other.svc")], False),
        ([x509.DNSName(HOST), x509.DNSName("other.svc")], False),
        ([x509.DNSName(HOST), x509.IPAddress(ip_address("127.0.0.1"))], False),
    ],
)
def test_a_certificate_with_upstreams_long_name_is_kept_if_its_hosts_match(signer, names, kept):
    theirs = foreign(HOST, x509.SubjectAlternativeName(names), issuer=signer)
    reason = rotation.why_serving_is_due(theirs, HOST, signer.certificates, NOW)
    assert reason == (None if kept else f"its names are not exactly {HOST}")


@pytest.mark.parametrize(
    "new_key",
    [lambda: ec.generate_private_key(ec.SECP384R1()), ed25519.Ed25519PrivateKey.generate],
    ids=["ecdsa", "ed25519"],
)
def test_a_foreign_signer_is_used_and_not_outlived(new_key):
    theirs = foreign("corporate CA", AUTHORITY, key=new_key(), days=10)
    assert rotation.why_signer_is_due(theirs, NOW) is None

    issued = rotation.new_serving(theirs, HOST, NOW)

    assert first(issued).not_valid_after_utc == NOW + 10 * DAY - 2 * SECOND
    assert rotation.why_serving_is_due(issued, HOST, theirs.certificates, NOW) is None


def test_the_bundle_is_the_signer_then_what_is_readable_and_unexpired(signer):
    ours = signer.certificates
    a, b, expired = (foreign("CA", AUTHORITY, days=days).certificates for days in (30, 30, 1))
    stored = b"# comment\n" + b + GARBLED + expired + ours + a.replace(b"\n", b"\r\n") + b

    bundle = rotation.bundle_with(signer, stored, NOW + DAY)

    assert bundle == ours + b + a
    assert rotation.bundle_with(signer, bundle, NOW + DAY) == bundle
    block = rb"-----BEGIN CERTIFICATE-----\n(\S{64}\n)+(\S{1,63}\n)?-----END CERTIFICATE-----\n"
    assert re.fullmatch(rb"(%s){3}" % block, bundle)


def test_a_certificate_that_is_not_valid_yet_is_due(signer, serving):
    bundle, earlier = signer.certificates, NOW - timedelta(minutes=6)
    assert "not valid until" in rotation.why_signer_is_due(signer, earlier)
    assert "not valid until" in rotation.why_serving_is_due(serving, HOST, bundle, earlier)
    assert rotation.why_serving_is_due(serving, HOST, bundle, NOW - 30 * SECOND) is None


def test_a_serving_certificate_is_due_while_its_issuer_is_not_valid():
    future = rotation.new_signer(NOW + DAY)
    serving = foreign("leaf", x509.SubjectAlternativeName([x509.DNSName(HOST)]), issuer=future)
    due = rotation.why_serving_is_due(serving, HOST, future.certificates, NOW)
    assert due == "its issuer is not valid now"


def test_backdating_makes_no_certificate_due_at_once():
    brief = foreign("brief", AUTHORITY, days=1 / 1440)
    serving = rotation.new_serving(brief, HOST, NOW)
    assert rotation.why_serving_is_due(serving, HOST, brief.certificates, NOW) is None


def test_the_bundle_stays_small_and_keeps_what_is_relied_on():
    signers, bundle, served = [foreign(f"ca{n}", AUTHORITY) for n in range(30)], b"", []
    for number, each in enumerate(signers):
        bundle = rotation.bundle_with(each, bundle, NOW, served)
        if number == 15:
            served = [foreign("leaf", x509.BasicConstraints(False, None), issuer=each)]
    kept = [signers[n].certificates for n in (29, 15, 5, 4, 3, 2, 1, 0)]
    assert bundle == b"".join(kept)
