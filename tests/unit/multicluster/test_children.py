from dataclasses import replace

import pytest

from ocm_async.apis.core import ConfigMap
from ocm_async.apis.meta import OwnerReference
from ocm_async.apis.multicluster import (
    ConfigMapTemplate,
    MultiClusterConfigMap,
    MultiClusterSecret,
    Placed,
    SecretTemplate,
)
from ocm_async.kube.errors import Invalid
from ocm_async.multicluster.agent.copies import amend_copy, copy_of, is_collectable
from ocm_async.multicluster.children import Claim, amend_child, claim_on, desired_child
from ocm_async.runtime.intents import Occupied

MANAGED, COPY = {"verrazzano-managed": "true"}, {"ocm-async.io/copy": "true"}
TOKEN_TYPE = "kubernetes.io/service-account-token"
ISSUED = {"token": "dA==", "ca.crt": "Yw==", "namespace": "bg=="}
APPLIED = "ocm-async.io/applied"
WRAPPER = MultiClusterConfigMap(
    namespace="n",
    name="w",
    uid="u",
    placement=(Placed(name="east"),),
    template=ConfigMapTemplate(data={"k": "v"}),
)
WANTED = desired_child(WRAPPER, "east")
[OURS] = WANTED.owners
POD = OwnerReference(api_version="v1", kind="Pod", name="p", uid="p")


def existing(**fields):
    return ConfigMap(namespace="n", name="w", **fields)


@pytest.mark.parametrize(
    ("child", "claim"),
    [
        (existing(owners=(POD, OURS)), Claim.OWNED),
        (existing(labels=MANAGED), Claim.ADOPTABLE),
        (existing(labels=MANAGED, owners=(POD,)), Claim.ADOPTABLE),
        (existing(data={"k": "v"}), Claim.UNMARKED),
        (replace(WANTED, owners=()), Claim.ORPHANED),
        (existing(owners=(replace(OURS, uid="before a restore"),)), Claim.ORPHANED),
        (existing(owners=(replace(OURS, name="other", uid="2"),)), Claim.FOREIGN),
        (existing(labels=MANAGED, owners=(replace(POD, controller=True),)), Claim.FOREIGN),
        (existing(labels=MANAGED | {"verrazzano.io/mc-app-configs": "app"}), Claim.FOREIGN),
    ],
)
def test_claims(child, claim):
    assert claim_on(child, WRAPPER) is claim
    if claim is Claim.FOREIGN:
        with pytest.raises(Occupied, match="ConfigMap n/w already exists and belongs to"):
            amend_child(WRAPPER, child, WANTED)
    else:
        amended = amend_child(WRAPPER, child, WANTED)
        assert [it for it in amended.owners if it.controller] == [OURS]
        assert (POD in amended.owners) == (POD in child.owners)
        assert amend_child(WRAPPER, amended, WANTED) == amended


@pytest.mark.parametrize(
    ("record", "kept"),
    [
        ('{"labels":["old"]}', {"theirs"}),
        ('{"annotations":["old"]}', {"old", "theirs"}),
        ('{"labels":"old"}', {"old", "theirs"}),
        ("[]", {"old", "theirs"}),
        ("not JSON", {"old", "theirs"}),
    ],
)
def test_a_label_is_removed_only_on_a_sound_record(record, kept):
    child = replace(WANTED, labels={"old": "1", "theirs": "1"}, annotations={APPLIED: record})

    assert set(amend_child(WRAPPER, child, WANTED).labels) == kept | set(MANAGED)


def test_a_template_cannot_override_our_marks():
    template = ConfigMapTemplate(
        labels={"verrazzano-managed": "false"},
        annotations={"ocm-async.io/paused": "true", APPLIED: "{}"},
    )

    child = desired_child(replace(WRAPPER, template=template), "east")

    assert child.labels == MANAGED
    assert child.annotations == {
        APPLIED: '{"cluster":"east","labels":["verrazzano-managed"],"annotations":[]}'
    }


@pytest.mark.parametrize(
    ("template", "data"),
    [
        (SecretTemplate(), {}),
        (
            SecretTemplate(data={"a": "eA==", "b": "eA=="}, string_data={"b": "y"}),
            {"a": "eA==", "b": "eQ=="},
        ),
        (SecretTemplate(data={"a": "eA\n=="}), {"a": "eA=="}),
        (SecretTemplate(data={"a": "not base64"}), {"a": "not base64"}),
    ],
)
def test_a_secret_is_compared_as_the_server_stores_it(template, data):
    child = desired_child(MultiClusterSecret(name="w", template=template), "east")

    assert (child.type, child.data) == ("Opaque", data)


def test_a_secret_that_someone_froze_is_not_replaced_for_that():
    wrapper = MultiClusterSecret(name="w", uid="u")
    wanted = desired_child(wrapper, "east")
    frozen = replace(wanted, immutable=True)

    assert amend_child(wrapper, frozen, wanted) == frozen


@pytest.mark.parametrize(
    ("marks", "key"),
    [
        ({"annotations": {"service.beta.openshift.io/inject-cabundle": "true"}}, "service-ca.crt"),
        ({"labels": {"config.openshift.io/inject-trusted-cabundle": "true"}}, "ca-bundle.crt"),
    ],
)
def test_an_injected_bundle_stays_while_the_template_asks_for_it(marks, key):
    asking = replace(WRAPPER, template=ConfigMapTemplate(**marks))
    wanted = desired_child(asking, "east")
    child = replace(wanted, data={key: "bundle", "stray": "1"})

    assert amend_child(asking, child, wanted).data == {key: "bundle"}
    assert amend_child(WRAPPER, child, WANTED).data == {"k": "v"}


@pytest.mark.parametrize(
    ("account", "template", "data"),
    [
        ("a", {"type": TOKEN_TYPE}, ISSUED),
        ("a", {"type": TOKEN_TYPE, "data": {"token": "", "ca.crt": "eA=="}}, ISSUED),
        ("a", {"type": TOKEN_TYPE, "data": {"token": "eA=="}}, ISSUED | {"token": "eA=="}),
        ("b", {"type": TOKEN_TYPE}, {}),
        ("a", {"type": "Opaque"}, {}),
    ],
)
def test_a_token_stays_with_its_account(account, template, data):
    def asking(name, **fields):
        annotations = {"kubernetes.io/service-account.name": name}
        template = SecretTemplate(annotations=annotations, **fields)
        return MultiClusterSecret(name="w", uid="u", template=template)

    child = desired_child(asking("a", type=TOKEN_TYPE), "east")
    uid = {"kubernetes.io/service-account.uid": "1"}
    filled = replace(child, data=ISSUED, annotations=child.annotations | uid)
    wrapper = asking(account, **template)

    amended = amend_child(wrapper, filled, desired_child(wrapper, "east"))

    assert amended.data == data
    assert (uid.keys() <= amended.annotations.keys()) == bool(data)


def test_a_secret_wrapper_prints_no_payload():
    values = {"k": "hunter2"}
    template = SecretTemplate(data=values, string_data=values, annotations=values)

    assert "hunter2" not in repr(MultiClusterSecret(name="w", template=template))


def test_a_payload_is_struck_out_of_an_error_that_escapes_it():
    template = SecretTemplate(string_data={"key": 'first "line"\nsecond line\n'})
    error = Invalid(422, r'Invalid value: "first \"line\"\nsecond line\n": too long')

    error.conceal(MultiClusterSecret(name="w", template=template).secret_values())

    assert "line" not in str(error)


def test_a_copy_takes_the_spec_and_labels_and_keeps_the_rest():
    original = replace(WRAPPER, labels={"a": "1"}, finalizers=("admin",), state="Failed")
    local = MultiClusterConfigMap(
        namespace="n",
        name="w",
        uid="2",
        labels={"b": "1"} | COPY,
        finalizers=("here",),
        state="Pending",
    )

    assert amend_copy(original.uid, local, copy_of(original, "east")) == replace(
        local,
        labels={"a": "1"} | MANAGED | COPY,
        placement=(Placed(name="east"),),
        template=WRAPPER.template,
    )


@pytest.mark.parametrize(
    ("kind", "labels", "collectable"),
    [
        (MultiClusterConfigMap, {}, False),
        (MultiClusterConfigMap, MANAGED, True),
        (MultiClusterConfigMap, COPY, True),
        (MultiClusterSecret, MANAGED, False),
        (MultiClusterSecret, COPY, True),
    ],
)
def test_only_an_agents_copies_are_collected(kind, labels, collectable):
    assert is_collectable(kind(name="w", labels=labels)) is collectable
