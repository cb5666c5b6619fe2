import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.addon_v1alpha1 import HUB_CLIENT_SIGNER, INSTALL_NAMESPACE, V1ALPHA1
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import PAUSED, Key, Unreadable
from ocm_async.apis.core import ConfigMap, Secret
from ocm_async.apis.meta import Condition, with_condition
from ocm_async.apis.rbac import BindingSubject, Role, RoleBinding, Rule


def body(name="a", metadata=None, **fields):
    return {"metadata": {"namespace": "ns", "name": name, **(metadata or {})}, **fields}


def test_what_repeats_is_stored_once():
    def role(name):
        rules = [{"verbs": ["get"], "resources": ["pods"]}]
        return codec.decode(Role, body(name, {"labels": {"k": "v"}}, rules=rules))

    first, second = role("a"), role("b")
    assert first.rules is second.rules
    assert first.labels is second.labels


def test_equal_json_in_two_fields_is_validated_for_each():
    entries = [{"kind": "Group", "name": "g"}]
    binding = body(subjects=entries, roleRef={"apiGroup": "", "kind": "Role", "name": "r"})
    assert codec.decode(RoleBinding, binding).subjects == (BindingSubject(kind="Group", name="g"),)
    assert codec.decode(Role, body(rules=entries)).rules == (Rule(),)


def test_an_invalid_shared_value_is_refused_every_time():
    problems = [codec.decode(Role, body(rules=[{"verbs": [1]}])).problem for _ in range(2)]
    assert problems == ["rules.0.verbs.0: Input should be a valid string"] * 2


@pytest.mark.parametrize("unread", ["x" * 3000, json.loads("[" * 300 + "]" * 300)])
def test_a_value_too_big_or_too_deep_to_share_is_still_read(unread):
    first, second = (
        codec.decode(Role, body(rules=[{"verbs": ["get"], "unread": unread}])) for _ in range(2)
    )
    assert first.rules == second.rules == (Rule(verbs=("get",)),)
    assert first.rules is not second.rules


def test_missing_null_and_empty_are_equal():
    decoded = [
        codec.decode(Role, body(**fields)) for fields in ({}, {"rules": None}, {"rules": []})
    ]
    assert decoded == [Role(namespace="ns", name="a")] * 3


def test_an_invalid_object_is_named_and_its_content_is_not_quoted():
    found = codec.decode(Secret, body(metadata={"uid": "u"}, data={"key": ["hunter2"]}))
    assert found == Unreadable(
        "Secret", Key("ns", "a"), "u", "", "data.key: Input should be a valid string"
    )


@pytest.mark.parametrize(("value", "paused"), [("true", True), ("", True), ("false", False)])
def test_any_value_but_false_pauses(value, paused):
    assert codec.decode(Role, body(metadata={"annotations": {PAUSED: value}})).paused is paused


def test_lists_that_we_patch_survive_a_round_trip():
    owner = {"apiVersion": "v1", "kind": "K", "name": "n", "uid": "u", "controller": False}
    condition = {"type": "T", "status": "True", "message": "", "observedGeneration": 0}
    stored = body(metadata={"ownerReferences": [owner]}, status={"conditions": [condition]})
    assert codec.encode(codec.decode(ManagedClusterAddOn, stored)) == stored


def test_both_versions_of_an_addon_give_one_record_and_get_their_own_shape():
    alpha = body(
        apiVersion=V1ALPHA1,
        spec={"installNamespace": "agents"},
        status={"registrations": [{"signerName": HUB_CLIENT_SIGNER}], "kubeClientDriver": "token"},
    )
    beta = body(
        metadata={"annotations": {INSTALL_NAMESPACE: "agents"}},
        status={"registrations": [{"type": "kubeClient", "kubeClient": {"driver": "token"}}]},
    )
    addon = codec.decode(ManagedClusterAddOn, beta)
    assert addon.uses_tokens
    assert codec.decode(ManagedClusterAddOn, alpha) == addon

    patch = codec.merge_patch(addon, replace(addon, annotations={INSTALL_NAMESPACE: "new"}))
    assert patch == {"metadata": {"annotations": {INSTALL_NAMESPACE: "new"}}}
    converted = codec.to_version(ManagedClusterAddOn, patch, V1ALPHA1)
    assert converted == {"metadata": {}, "spec": {"installNamespace": "new"}}


def test_an_object_that_cannot_be_converted_is_unreadable():
    broken = body(apiVersion=V1ALPHA1, status={"registrations": ["text"]})
    assert isinstance(codec.decode(ManagedClusterAddOn, broken), Unreadable)


maps = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["", "x", "y"]))


@given(maps, maps, maps, maps)
def test_a_patch_leads_to_the_wanted_state_and_spares_unread_fields(
    data, labels, new_data, new_labels
):
    stored = body(metadata={"labels": labels, "finalizers": ["theirs"]}, data=data)
    before = codec.decode(ConfigMap, stored)
    after = replace(before, data=new_data, labels=new_labels)

    patch = codec.merge_patch(before, after)
    patched = codec.apply_patch(stored, patch)

    assert codec.decode(ConfigMap, patched) == after
    assert patched["metadata"]["finalizers"] == ["theirs"]
    assert bool(patch) == (before != after)


@pytest.mark.parametrize(("status", "since"), [("True", "then"), ("False", "now")])
def test_a_transition_time_moves_only_with_the_status(status, since):
    stored = (
        Condition(type="A", status="True", last_transition_time="then"),
        Condition(type="B", status="True"),
    )
    result = with_condition(stored, Condition(type="A", status=status, message="new"), now="now")
    assert result == (
        Condition(type="A", status=status, message="new", last_transition_time=since),
        stored[1],
    )
