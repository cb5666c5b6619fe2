"""One suite for kube-apiserver and the simulator's API, whose errors would give false reports."""

import time
from dataclasses import replace

import anyio
import pytest

from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.core import ConfigMap
from ocm_async.kube import errors
from ocm_async.kube.client import Client
from ocm_async.kube.connection import Connection
from ocm_async.kube.discovery import discover
from ocm_async.kube.resource import Resource, Selection
from tests.envtest.harness import etcd
from tests.sim.server import Link, linked
from tests.sim.store import Store

ADDONS = replace(ManagedClusterAddOn.resource, version="v1alpha1")
PATH, HERE = ADDONS.path("default", "a"), Selection("default")
STATUS = {"namespace": "agents"}
HELD = {"finalizers": ["example.com/hold"]}


class Api:
    def __init__(self, client, compact):
        self.client, self.compact = client, compact

    async def create(self, name="a", namespace="default", status=None, **metadata):
        body = {
            "apiVersion": ADDONS.api_version,
            "kind": ADDONS.kind,
            "spec": {"installNamespace": "one"},
        }
        body |= {"metadata": {"name": name, **metadata}} | ({"status": status} if status else {})
        return await self.client.post(ADDONS.collection(namespace), body)

    async def label(self, name="a", **labels):
        return await self.client.patch(
            ADDONS.path("default", name), {"metadata": {"labels": labels}}
        )

    async def names(self, selection):
        page = await self.client.list_page(ADDONS, selection)
        return [it["metadata"]["name"] for it in page.items]

    async def events(self, since, count, selection=HERE):
        seen = []

        def on_event(event, body, size):
            if event != "BOOKMARK":
                seen.append((event, body["metadata"]["name"], version(body)))
            if len(seen) == count:
                watching.cancel()

        with anyio.CancelScope() as watching:
            await self.client.watch(ADDONS, selection, since, lambda: None, on_event)
        return seen


@pytest.fixture(params=["kube-apiserver", "simulator"])
async def api(request, borrow):
    if request.param == "kube-apiserver":
        hub = await borrow("hub")
        await hub.all(ADDONS.kind)
        yield Api(hub.client, lambda: etcd.compact(hub.plane))
        return
    store = Store(time.time)
    store.create("Namespace", {"metadata": {"name": "default"}})

    async def compact():
        store.compact(store.revision)

    with linked({"hub": Link(store, "test")}):
        client = Client(Connection(server="http://hub"))
    async with client:
        yield Api(client, compact)


def version(body):
    return body["metadata"]["resourceVersion"]


async def test_a_new_object_gets_an_identity_and_no_status(api):
    created = await api.create(status=STATUS)

    assert created["metadata"]["generation"] == 1
    assert {"uid", "creationTimestamp", "resourceVersion"} <= created["metadata"].keys()
    assert "status" not in created
    assert await api.client.get(PATH) == created
    with pytest.raises(errors.AlreadyExists):
        await api.create()
    with pytest.raises(errors.NotFound):
        await api.create(namespace="missing")


async def test_what_is_missing_is_not_found_by_any_verb(api):
    for request in (api.client.get(PATH), api.client.patch(PATH, {}), api.client.delete(PATH)):
        with pytest.raises(errors.NotFound):
            await request


async def test_a_merge_patch_merges_maps_replaces_lists_and_removes_nulls(api):
    await api.create(labels={"a": "1", "b": "2"}, finalizers=["example.com/a"])

    patch = {"metadata": {"labels": {"a": None, "c": "3"}, "finalizers": ["example.com/b"]}}
    metadata = (await api.client.patch(PATH, patch))["metadata"]

    assert (metadata["labels"], metadata["finalizers"]) == ({"b": "2", "c": "3"}, ["example.com/b"])
    assert "labels" not in (await api.label(b=None, c=None))["metadata"]


async def test_only_a_change_moves_the_version_and_only_the_spec_the_generation(api):
    created = await api.create(labels={"a": "1"})

    same, labelled = await api.label(a="1"), await api.label(a="2")
    edited = await api.client.patch(PATH, {"spec": {"installNamespace": "two"}})

    assert version(created) == version(same)
    assert int(version(same)) < int(version(labelled)) < int(version(edited))
    assert [it["metadata"]["generation"] for it in (labelled, edited)] == [1, 2]


async def test_status_and_the_rest_are_written_apart(api):
    await api.create()
    both = {
        "spec": {"installNamespace": "two"},
        "status": STATUS,
        "metadata": {"labels": {"a": "1"}},
    }

    reported = await api.client.patch(f"{PATH}/status", both)
    edited = await api.client.patch(PATH, both | {"status": {"namespace": "other"}})

    assert (reported["spec"]["installNamespace"], reported["status"]) == ("one", STATUS)
    assert (reported["metadata"]["generation"], "labels" in reported["metadata"]) == (1, False)
    assert (edited["spec"]["installNamespace"], edited["status"]) == ("two", STATUS)


async def test_a_write_on_an_old_version_or_another_object_is_refused(api):
    old = await api.create()
    await api.label(a="1")
    stale = {"resourceVersion": version(old)}

    for request in (
        api.client.put(PATH, old),
        api.client.patch(PATH, {"metadata": stale}),
        api.client.patch(f"{PATH}/status", {"metadata": stale, "status": STATUS}),
        api.client.delete(PATH, {"preconditions": stale}),
        api.client.delete(PATH, {"preconditions": {"uid": "another"}}),
    ):
        with pytest.raises(errors.Conflict):
            await request
    with pytest.raises(errors.Invalid):
        await api.client.patch(PATH, {"metadata": {"uid": "another"}})


async def test_a_finalizer_holds_a_deletion(api):
    await api.create(**HELD)

    held = (await api.client.delete(PATH))["metadata"]

    assert (held["generation"], "deletionTimestamp" in held) == (2, True)
    with pytest.raises(errors.Invalid):
        await api.client.patch(PATH, {"metadata": {"finalizers": ["example.com/late"]}})
    await api.client.patch(PATH, {"metadata": {"finalizers": None}})
    assert await api.names(HERE) == []


async def test_an_orphaning_deletion_waits_for_the_collector(api):
    await api.create()

    held = await api.client.delete(PATH, {"propagationPolicy": "Orphan"})

    assert held["metadata"]["finalizers"] == ["orphan"]


async def test_lists_select_by_namespace_name_and_label(api):
    for name, labels in (("b", {"x": "1"}), ("a", {"x": "2"}), ("c", {})):
        await api.create(name, labels=labels)

    assert await api.names(Selection()) == ["a", "b", "c"]
    assert await api.names(Selection("other")) == []
    assert await api.names(Selection(name="b")) == ["b"]
    assert await api.names(Selection(labels=(("x", None),))) == ["a", "b"]
    assert await api.names(Selection(labels=(("x", "1"),))) == ["b"]
    partial = await api.client.list_page(ADDONS, Selection(metadata_only=True))
    assert ["spec" in it for it in partial.items] == [False] * 3


async def test_the_pages_of_a_list_show_one_moment(api, monkeypatch):
    for name in "abc":
        await api.create(name)
    monkeypatch.setattr(api.client, "limits", replace(api.client.limits, page_size=2))

    first = await api.client.list_page(ADDONS, HERE)
    await api.client.delete(ADDONS.path("default", "c"))
    await api.create("d")
    rest = await api.client.list_page(ADDONS, HERE, first.continue_token)

    assert [it["metadata"]["name"] for it in first.items + rest.items] == ["a", "b", "c"]
    assert (rest.version, rest.continue_token) == (first.version, "")


async def test_a_watch_replays_and_follows_what_enters_and_leaves_its_selection(api):
    since = version(await api.create())
    entered, changed, left = [await api.label(**it) for it in ({"x": "1"}, {"y": "1"}, {"x": None})]
    created = await api.create("b", labels={"x": "1"})

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(api.client.delete, ADDONS.path("default", "b"))
        *replayed, last = await api.events(since, 5, Selection(labels=(("x", None),)))

    assert replayed == [
        ("ADDED", "a", version(entered)),
        ("MODIFIED", "a", version(changed)),
        ("DELETED", "a", version(left)),
        ("ADDED", "b", version(created)),
    ]
    assert last[:2] == ("DELETED", "b")
    assert int(last[2]) > int(version(created))


async def test_a_watch_ends_cleanly_at_its_timeout(api):
    since, events = version(await api.create()), []

    await api.client.watch(ADDONS, HERE, since, lambda: None, lambda *it: events.append(it[0]), 1)

    assert set(events) <= {"BOOKMARK"}


async def test_the_past_can_be_read_until_it_is_compacted(api):
    path, one = ConfigMap.resource.path("default", "a"), Selection("default", "a")
    old = await api.client.post(
        ConfigMap.resource.collection("default"), {"metadata": {"name": "a"}}
    )
    await api.client.patch(path, {"data": {"k": "v"}})
    assert (await api.client.sample(ConfigMap.resource, one, version(old))).version == version(old)

    await api.compact()

    with pytest.raises(errors.Expired):
        await api.client.watch(ADDONS, HERE, "1", lambda: None, lambda *it: None)


async def test_discovery_finds_what_is_served(api):
    assert await discover(api.client, ManagedClusterAddOn.resource, None) == ADDONS
    assert (
        await discover(api.client, Resource("example.com", "v1", "things", "Thing"), None) is None
    )
