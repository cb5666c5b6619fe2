"""Lists in pages, and their limits."""

from dataclasses import replace

import pytest

from ocm_async.apis.base.record import Key
from ocm_async.kube.transport import Limits
from ocm_async.runtime.cache.cluster import NotSynced, open_cluster
from ocm_async.runtime.source import Source
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.copier import (
    ORIGINALS,
    add_original,
)


@pytest.fixture
def direct(hub, lab):
    """Opens the hub through a proxy, with limits that no flag sets."""

    async def open_with(**limits):
        proxy = await lab.proxy(hub)
        return proxy, open_cluster(
            replace(hub.plane.connection, server=proxy.url), Limits(**limits)
        )

    return open_with


async def test_a_list_that_expires_twice_is_taken_in_one_piece(hub, direct):
    for name in "abcde":
        await add_original(hub, name)
    proxy, opening = await direct(page_size=2)
    proxy.fail("LIST", 410, when=lambda seen: "continue" in seen.query)

    async with opening as cluster:
        with cluster.watching(ORIGINALS) as informer:
            await informer.synced.wait()
            assert len(informer.store) == 5

    asked = [(it.query.get("limit"), "continue" in it.query) for it in proxy.seen("LIST")]
    assert asked == [("2", False), ("2", True)] * 2 + [(None, False)]


async def test_the_cache_is_swapped_in_after_the_last_page_and_reuses_records(hub, direct):
    for name in "abc":
        await add_original(hub, name)
    proxy, opening = await direct(page_size=2)
    last_page = proxy.hang("LIST", when=lambda seen: "continue" in seen.query)

    async with opening as cluster:
        with cluster.watching(ORIGINALS) as informer:
            await eventually(lambda: last_page.hits)
            with pytest.raises(NotSynced):
                cluster.cached(ORIGINALS)
            last_page.end()
            await eventually(lambda: proxy.seen("WATCH"))
            first = informer.store.get(Key("default", "a"))

            proxy.fail("WATCH", 410, times=1)
            proxy.cut()
            await eventually(lambda: len(proxy.seen("WATCH")) == 3)
            assert informer.listed == 6
            assert informer.store.get(Key("default", "a")) is first
        assert cluster.informers() == []


async def test_pages_shrink_for_large_objects_and_grow_again(hub, direct):
    for number in range(60):
        await add_original(hub, f"n{number:02}", v="x" * (30_000 if 20 <= number < 30 else 1))
    proxy, opening = await direct(page_size=20, page_bytes=100_000)

    async with opening as cluster:
        pages = cluster.client.pages(cluster.resource(ORIGINALS.kind), ORIGINALS.selection)
        sizes = [(page.size, len(page.items)) async for page in pages]

    assert max(size for size, _ in sizes) <= 100_000
    assert sum(count for _, count in sizes) == 60
    limits = [int(it.query["limit"]) for it in proxy.seen("LIST")]
    assert limits == [20, 20, *[2] * 6, 20, 20]


async def test_the_next_page_is_asked_for_while_the_caller_works_on_this_one(hub, direct):
    for name in "abc":
        await add_original(hub, name)
    proxy, opening = await direct(page_size=2)

    async with opening as cluster:
        pages = cluster.client.pages(cluster.resource(ORIGINALS.kind), ORIGINALS.selection)
        first = await anext(pages)
        await eventually(lambda: len(proxy.seen("LIST")) == 2)

        assert [it["metadata"]["name"] for it in first.items] == ["a", "b"]
        assert [it["metadata"]["name"] async for page in pages for it in page.items] == ["c"]


@pytest.mark.parametrize(("size", "from_cache"), [(60_000, [True]), (240_000, [True, False])])
async def test_one_name_across_namespaces_is_first_listed_from_the_servers_cache(
    hub, direct, size, from_cache
):
    async def both_are_in_its_cache():
        path = "/api/v1/configmaps?resourceVersion=0&fieldSelector=metadata.name%3Da"
        return len((await hub.client.get(path))["items"]) == 2

    for namespace in ("default", "kube-public"):
        await add_original(hub, namespace=namespace, v="x" * size)
    await eventually(both_are_in_its_cache)
    proxy, opening = await direct(page_size=20, page_bytes=100_000)

    async with opening as cluster:
        with cluster.watching(Source(ORIGINALS.kind, name="a")) as informer:
            await eventually(lambda: len(informer.store) == 2)

    begun = [it for it in proxy.seen("LIST") if "continue" not in it.query]
    assert [it.query.get("resourceVersion") == "0" for it in begun] == from_cache


async def test_an_object_over_the_limit_is_refused_by_name(hub, direct, logs):
    await add_original(hub, "listed", v="x" * 5000)
    _, opening = await direct(max_object_bytes=4000)

    async with opening as cluster:
        with cluster.watching(ORIGINALS) as informer:
            await informer.synced.wait()
            await add_original(hub, "watched", v="x" * 5000)
            await add_original(hub, "small")
            await eventually(lambda: informer.store.entry(Key("default", "small")))

    assert [(it["object"], it["error"]) for it in logs if it["event"] == "unreadable object"] == [
        ("default/listed", "it is larger than 4000 bytes"),
        ("default/watched", "it is larger than 4000 bytes"),
    ]
