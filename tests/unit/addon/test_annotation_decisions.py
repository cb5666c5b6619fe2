from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.addons.controllers.annotations import (
    INSTALL_NAMESPACE,
    LAST_SYNC,
    addon_annotations,
    synced,
)
from ocm_async.apis.addon import GROUP, ManagedClusterAddOn
from ocm_async.apis.base import codec
from ocm_async.apis.cluster import ManagedCluster

A, B, VALUES = f"{GROUP}/a", f"{GROUP}/b", f"{GROUP}/values"
HOSTING = f"{GROUP}/hosting-cluster-name"
NO_INSTALL = f"{GROUP}/disable-automatic-installation"
VERSIONS = "v1alpha1"


def addon(own=None, copied=None):
    """An add-on that was last synced with `copied`, and has since been given `own`."""
    made = synced(ManagedClusterAddOn(namespace="c", name="logs"), copied or {})
    return replace(made, annotations={**made.annotations, **(own or {})})


def visible(addon):
    return {key: value for key, value in addon.annotations.items() if key != LAST_SYNC}


@pytest.mark.parametrize(
    ("key", "matches"),
    [
        (f"{GROUP}/x", True),
        (GROUP, True),
        (f"{GROUP}.example.com/x", True),
        (f"foo.{GROUP}/x", False),
        ("example.com/x", False),
        ("ocm-async.io/paused", False),
    ],
)
def test_a_key_matches_by_its_prefix_alone(key, matches):
    cluster = codec.decode(ManagedCluster, {"metadata": {"name": "c", "annotations": {key: "v"}}})
    assert addon_annotations(cluster) == ({key: "v"} if matches else {})


OWN = {HOSTING: "h", NO_INSTALL: "true", VALUES: "{}", INSTALL_NAMESPACE: "custom"}
SPARED = {HOSTING: "h", VALUES: "{}", INSTALL_NAMESPACE: "custom"}
CASES = {
    # copied before, the add-on's own, the cluster's now, the result
    "added": ({}, {}, {A: "1"}, {A: "1"}),
    "changed": ({A: "1"}, {}, {A: "2"}, {A: "2"}),
    "removed": ({A: "1", B: "1"}, {}, {A: "1"}, {A: "1"}),
    "the last is removed": ({A: "1"}, {}, {}, {}),
    "an empty value": ({}, {}, {A: ""}, {A: ""}),
    "an edit is undone": ({A: "1"}, {A: "edited"}, {A: "1"}, {A: "1"}),
    "a first start": ({}, OWN, {A: "1"}, OWN | {A: "1"}),
    "a first start with a bare cluster": ({}, OWN, {}, OWN),
    "an unchanged cluster": ({A: "1"}, OWN, {A: "1"}, OWN | {A: "1"}),
    "a changed cluster": ({A: "1", B: "1"}, OWN, {A: "2"}, OWN | {A: "2"}),
    "values that were copied": ({VALUES: "{}"}, {}, {}, {}),
    "a host that was copied": ({HOSTING: "h"}, {}, {A: "1"}, {A: "1"}),
    "the cluster's values win": ({}, {VALUES: "own"}, {VALUES: "new"}, {VALUES: "new"}),
    "a copied install namespace": (SPARED, {}, {}, {INSTALL_NAMESPACE: "custom"}),
    "a foreign key": ({A: "1"}, {"ocm-async.io/x": "y"}, {}, {"ocm-async.io/x": "y"}),
}


@pytest.mark.parametrize(("copied", "own", "now", "result"), CASES.values(), ids=CASES)
def test_what_an_addon_ends_up_with(copied, own, now, result):
    after = synced(addon(own, copied), now)
    assert visible(after) == result
    assert (LAST_SYNC in after.annotations) is bool(now)


def test_the_record_keeps_its_format():
    record = addon(copied={B: "2", A: "1"}).annotations[LAST_SYNC]
    assert record == f'{{"keys":["{A}","{B}"],"digest":"63a30f0d671782f8"}}'


@pytest.mark.parametrize(
    "record", ["", "{", "[]", "null", '{"keys":1,"digest":"x"}', '{"keys":[]}']
)
def test_a_damaged_record_removes_nothing_and_is_rewritten(record):
    after = synced(addon({B: "own", LAST_SYNC: record}), {A: "1"})
    assert after == addon({B: "own"}, copied={A: "1"})


@pytest.mark.parametrize(("chosen", "result"), [("agents", "agents"), ("", "before")])
def test_the_install_namespace_is_never_emptied(chosen, result):
    after = synced(addon({INSTALL_NAMESPACE: "before"}), {INSTALL_NAMESPACE: chosen})
    assert visible(after) == {INSTALL_NAMESPACE: result}


maps = st.dictionaries(st.sampled_from([A, B, *OWN]), st.sampled_from(["", "1", "2"]))


@given(maps, maps, maps)
def test_one_write_is_enough(copied, own, now):
    once = synced(addon(own, copied), now)
    assert synced(once, now) is once


@given(maps, maps, maps)
def test_only_what_was_copied_is_ever_removed(copied, own, now):
    assert own.keys() - copied.keys() <= synced(addon(own, copied), now).annotations.keys()


@given(maps, maps)
def test_what_upstream_removed_is_not_restored(copied, now):
    mirrored = replace(addon(), annotations=addon(copied=copied).annotations | now)
    kept = {key: it for key, it in mirrored.annotations.items() if key in now or key == LAST_SYNC}
    assert visible(synced(replace(mirrored, annotations=kept), now)) == now
