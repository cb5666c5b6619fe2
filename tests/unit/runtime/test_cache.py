import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.apis.base.record import Key, Unreadable, UnreadableError
from ocm_async.apis.core import ConfigMap
from ocm_async.runtime.cache.overlay import Overlay
from ocm_async.runtime.cache.store import Store
from ocm_async.runtime.source import Source

KEY = Key("ns", "a")


def at(version, uid="u1", **fields):
    return ConfigMap(
        namespace="ns", name="a", uid=uid, version=version, data={"v": version}, **fields
    )


def by_team(found):
    return [found.labels["team"]] if "team" in found.labels else []


def deliver(overlay, found, deleted=False):
    overlay.observe(KEY, None if deleted else found, found.uid, found.version)


def write(overlay, reply, meanwhile=lambda: None):
    with overlay.writing(KEY) as pending:
        meanwhile()
    overlay.wrote(pending, reply)


@pytest.fixture
def overlay():
    overlay = Overlay()
    deliver(overlay, at("1"))
    return overlay


def test_present_absent_and_unreadable_are_told_apart():
    store = Store()
    broken = Unreadable("ConfigMap", Key("ns", "b"), "u2", "1", "data: not a map")
    store.put(KEY, at("1", labels={"team": "x"}))
    store.put(broken.key, broken)

    assert store.get(KEY).version == "1"
    assert store.get(Key("ns", "c")) is None
    with pytest.raises(UnreadableError, match="ConfigMap ns/b is unreadable: data"):
        store.get(broken.key)
    for listing in (store.all(), store.in_namespace("ns"), store.lookup(by_team, "x")):
        assert (len(listing.readable), listing.unreadable) == (1, [broken])
        with pytest.raises(UnreadableError):
            listing.complete()
    assert store.in_namespace("other").complete() == []


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([None, "x", "y"]))))
def test_an_index_always_equals_a_scan(edits):
    store = Store()
    for name, team in edits:
        found = team and ConfigMap(namespace="ns", name=name, labels={"team": team})
        store.put(Key("ns", name), found)
        scanned = {it.name for it in store.all().readable if it.labels["team"] == "x"}
        assert {it.name for it in store.lookup(by_team, "x").readable} == scanned


TEAMS = st.sampled_from([None, "x", "y"])
EDITS = st.tuples(st.builds(Key, st.sampled_from("abc"), st.sampled_from("ab")), TEAMS)


@given(st.lists(EDITS), st.lists(EDITS | st.none()))
def test_an_index_that_is_built_between_changes_equals_a_scan(before, meanwhile):
    def put(key, team):
        found = ConfigMap(namespace=key.namespace, name=key.name, labels={"team": team})
        store.put(key, team and found)

    store = Store()
    for edit in before:
        put(*edit)
    steps = store.indexing(by_team)
    for edit in meanwhile:
        put(*edit) if edit else next(steps, None)

    scanned = {it.key for it in store.all().readable if it.labels["team"] == "x"}
    assert {it.key for it in store.lookup(by_team, "x").readable} == scanned


def test_our_write_shows_until_the_watch_delivers_it(overlay):
    write(overlay, at("3"))
    deliver(overlay, at("2"))
    assert (overlay.store.get(KEY), overlay.watched(KEY)) == (at("3"), at("2"))
    deliver(overlay, at("3"))
    deliver(overlay, at("4"))
    assert overlay.store.get(KEY) == at("4")


def test_a_reply_adds_nothing_if_the_watch_was_first(overlay):
    write(overlay, at("2"), lambda: [deliver(overlay, at(version)) for version in "23"])
    assert overlay.store.get(KEY) == at("3")


def test_a_reply_does_not_revive_an_object_that_the_watch_saw_deleted(overlay):
    write(overlay, at("2"), lambda: [deliver(overlay, at("2")), deliver(overlay, at("3"), True)])
    assert overlay.store.get(KEY) is None


def test_our_delete_hides_that_object_and_not_its_successor(overlay):
    overlay.removed(KEY, "u1")
    deliver(overlay, at("2"))
    assert overlay.store.get(KEY) is None
    deliver(overlay, at("3"), deleted=True)
    deliver(overlay, at("4", uid="u2"))
    overlay.removed(KEY, "u1")
    assert overlay.store.get(KEY).uid == "u2"


def test_a_replacement_shows_while_the_watch_reports_the_deletion(overlay):
    overlay.removed(KEY, "u1")
    write(overlay, at("3", uid="u2"))
    deliver(overlay, at("2"), deleted=True)
    assert overlay.store.get(KEY).uid == "u2"


def test_a_list_ends_an_overlay_only_if_it_began_after_the_write(overlay):
    earlier = time.monotonic() - 1
    write(overlay, at("2"))
    overlay.observe_list({}, began=earlier)
    assert overlay.store.get(KEY) == at("2")
    overlay.observe_list({}, began=time.monotonic() + 1)
    assert overlay.store.get(KEY) == at("1")


def test_a_list_that_overtakes_a_write_wins(overlay):
    write(overlay, at("2"), lambda: overlay.observe_list({KEY: at("3")}, began=0))
    assert overlay.store.get(KEY) == at("3")


@pytest.mark.parametrize(
    ("selection", "matches"),
    [
        ({}, True),
        ({"name": "a", "namespace": "ns", "labels": {"team": "x"}}, True),
        ({"labels": {"team": None}}, True),
        ({"labels": {"team": "y"}}, False),
        ({"labels": {"other": None}}, False),
        ({"name": "b"}, False),
        ({"namespace": "other"}, False),
    ],
)
def test_a_source_matches_as_the_server_selects(selection, matches):
    assert Source(ConfigMap, **selection).matches(at("1", labels={"team": "x"})) is matches
