from dataclasses import replace

import pytest

from ocm_async.addons.controllers.copier import profile_copy, refreshed, secret_copy
from ocm_async.apis.core import ConfigMap, Secret
from ocm_async.apis.meta import OwnerReference
from ocm_async.runtime.intents import Action, Terminal, change_from

OWNER = OwnerReference(api_version="v1", kind="Pod", name="p", uid="u")
METADATA = {"labels": {"a": "b"}, "annotations": {"c": "d"}, "owners": (OWNER,)}
ONE, TWO = {"k": "MQ=="}, {"other": "Mg=="}
TOKEN_TYPE = "kubernetes.io/service-account-token"


def profile(**fields):
    return ConfigMap(**{"namespace": "target", "name": "n"} | fields)


def secret(**fields):
    return Secret(**{"namespace": "target", "name": "n"} | fields)


def test_a_profile_is_copied_without_metadata_or_validation():
    content = {"data": {"minTLSVersion": "nonsense"}, "binary_data": ONE}
    original = profile(namespace="home", immutable=True, **content, **METADATA)
    assert profile_copy(original, "target") == profile(**content)


def test_a_secret_is_copied_without_labels_or_owners():
    content = {"type": "example.com/t", "data": ONE, "immutable": True}
    original = secret(namespace="home", **content, **METADATA)
    assert secret_copy(original, "target") == secret(annotations={"c": "d"}, **content)


def test_a_copy_does_not_inherit_a_pause():
    assert secret_copy(secret(annotations={"ocm-async.io/paused": "true"}), "target") == secret()


def test_a_token_secret_becomes_opaque():
    account = {f"kubernetes.io/service-account.{field}": "x" for field in ("name", "uid")}
    original = secret(type=TOKEN_TYPE, data={"token": "dA=="}, annotations=account | {"c": "d"})
    assert secret_copy(original, "target") == secret(data=original.data, annotations={"c": "d"})


@pytest.mark.parametrize("data", [{}, {"token": ""}])
def test_a_token_secret_must_have_its_token(data):
    with pytest.raises(Terminal, match="has no token yet"):
        secret_copy(secret(type=TOKEN_TYPE, data=data), "target")


@pytest.mark.parametrize(
    ("existing", "wanted", "action"),
    [
        (profile(data=ONE, **METADATA), profile(data=ONE), None),
        (profile(), profile(data={}), None),
        (profile(data=ONE), profile(data=TWO), Action.UPDATE),
        (profile(data=ONE), profile(), Action.UPDATE),
        (profile(), profile(binary_data=ONE), Action.UPDATE),
        (profile(data=ONE, immutable=True), profile(data=ONE), None),
        (profile(data=ONE, immutable=True), profile(data=TWO), Action.REPLACE),
        (secret(data=ONE, **METADATA), secret(data=ONE), None),
        (secret(data=ONE), secret(data=TWO), Action.UPDATE),
        (secret(), secret(annotations={"c": "d"}), Action.UPDATE),
        (secret(), secret(type="example.com/t"), Action.REPLACE),
        (secret(), secret(immutable=True), None),
        (secret(immutable=True), secret(), None),
        (secret(immutable=True), secret(annotations={"c": "d"}), Action.UPDATE),
        (secret(data=ONE, immutable=True), secret(data=TWO, immutable=True), Action.REPLACE),
    ],
)
def test_what_a_difference_costs(existing, wanted, action):
    after = refreshed(existing, wanted)
    change = change_from(existing, after)
    assert (change and change.action) == action
    assert after.data == wanted.data
    assert refreshed(after, wanted) == after


def test_a_refresh_merges_annotations_and_keeps_other_metadata():
    existing = secret(data=ONE, **METADATA)
    after = refreshed(existing, secret(data=TWO, annotations={"e": "f"}))
    assert after == replace(existing, data=TWO, annotations={"c": "d", "e": "f"})
