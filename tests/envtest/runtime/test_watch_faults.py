import time
from itertools import pairwise

import aiohttp
import orjson
import pytest
from aiohttp import web

from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness import etcd
from tests.envtest.harness.copier import (
    add_original,
    copier,
    edit_original,
    until_copied,
)


def of_originals(seen):
    return seen.query.get("labelSelector") == "role=original"


def streaming(content, abort=False):
    async def act(request, seen):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(content)
        if abort:
            request.transport.close()
        return response

    return act


@pytest.fixture
async def operator(hub, lab):
    await add_original(hub)
    operator = await lab.start(hub, controllers=[copier()])
    await eventually(lambda: len(operator.proxy.seen("WATCH")) == 2)
    operator.proxy.requests.clear()
    return operator


async def test_a_silent_watch_is_replaced_at_its_deadline(hub, lab):
    await add_original(hub)
    operator = await lab.start(hub, "--watch-timeout=1", controllers=[copier()])
    silent = operator.proxy.inject("WATCH", _open_and_say_nothing, times=1, when=of_originals)
    await eventually(lambda: silent.hits)

    await edit_original(hub, v="2")

    await until_copied(hub, v="2")
    assert len(operator.proxy.seen("LIST")) == 2


async def _open_and_say_nothing(request, seen):
    response = web.StreamResponse()
    await response.prepare(request)
    await eventually(lambda: request.transport is None or request.transport.is_closing())
    return response


async def test_a_stream_cut_short_resumes_from_the_last_whole_event(hub, operator):
    whole = await edit_original(hub, v="2")
    await operator.idle()
    fragment = orjson.dumps({"type": "DELETED", "object": whole})[:-20]
    cut = operator.proxy.inject("WATCH", streaming(fragment, abort=True), 2, of_originals)

    operator.proxy.cut()
    await eventually(lambda: cut.hits == 2)
    await edit_original(hub, v="3")

    await until_copied(hub, v="3")
    resumed = [it for it in operator.proxy.seen("WATCH") if of_originals(it)]
    assert {it.query["resourceVersion"] for it in resumed} == {whole["metadata"]["resourceVersion"]}
    assert all(later.at - earlier.at >= 0.1 for earlier, later in pairwise(resumed))
    assert operator.proxy.seen("LIST|DELETE") == []


@pytest.mark.parametrize("form", ["status", "event"])
async def test_an_expired_version_brings_one_list_and_the_missed_changes(hub, operator, form):
    proxy = operator.proxy
    away = proxy.hang("WATCH", when=of_originals)
    if form == "status":
        proxy.fail("WATCH", 410, times=1, when=of_originals)
    else:
        gone = b'{"type":"ERROR","object":{"kind":"Status","code":410}}\n'
        proxy.inject("WATCH", streaming(gone), 1, of_originals)
    proxy.cut()
    await eventually(lambda: away.hits)

    await add_original(hub, "b")
    await hub.delete("ConfigMap", "default/a")
    away.end()

    await until_copied(hub, "b")
    await hub.until_gone("ConfigMap", "default/a-copy")
    assert len(proxy.seen("LIST")) == 1


async def test_changes_survive_a_real_restart_and_compaction(own_cluster, lab):
    cluster = await own_cluster()
    await add_original(cluster)
    operator = await lab.start(cluster, controllers=[copier()])

    with operator.proxy.outage():
        await add_original(cluster, "b")
        await cluster.delete("ConfigMap", "default/a")
        cluster.plane.stop_api_server()
        await etcd.compact(cluster.plane)
        await cluster.plane.start_api_server()

    await until_copied(cluster, "b")
    await cluster.until_gone("ConfigMap", "default/a-copy")


async def test_a_throttled_watch_waits_as_told_and_recovers(hub, operator):
    wait = {"headers": {"Retry-After": "1"}, "when": of_originals}
    operator.proxy.fail("WATCH", 429, times=2, **wait)
    operator.proxy.fail("WATCH", 429, times=1, text="slow down", **wait)

    operator.proxy.cut()
    await edit_original(hub, v="2")

    await until_copied(hub, v="2")
    attempts = [it for it in operator.proxy.seen("WATCH") if of_originals(it)]
    assert [it.status for it in attempts] == [429, 429, 429, 200]
    assert all(later.at - earlier.at >= 0.99 for earlier, later in pairwise(attempts))


@pytest.mark.parametrize("code", [429, 401, 500])
async def test_an_error_inside_a_stream_waits_and_resumes_from_the_last_event(hub, operator, code):
    version = (await hub.create("ConfigMap", "default/unrelated"))["metadata"]["resourceVersion"]
    events = [
        {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": version}}},
        {"type": "ERROR", "object": {"code": code, "details": {"retryAfterSeconds": 1}}},
    ]
    stream = streaming(b"".join(orjson.dumps(event) + b"\n" for event in events))
    operator.proxy.inject("WATCH", stream, 1, of_originals)

    operator.proxy.cut()
    await edit_original(hub, v="2")
    await until_copied(hub, v="2")

    refused, resumed = [it for it in operator.proxy.seen("WATCH") if of_originals(it)]
    assert refused.query["resourceVersion"] != version == resumed.query["resourceVersion"]
    assert resumed.at - refused.at >= 0.99


async def test_a_bookmark_moves_the_version_and_wakes_nobody(hub, operator):
    unrelated = await hub.create("ConfigMap", "default/unrelated")
    version = unrelated["metadata"]["resourceVersion"]
    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": version}}}
    operator.proxy.inject("WATCH", streaming(orjson.dumps(bookmark) + b"\n"), 1, of_originals)
    queued = operator.metric("workqueue_adds_total")

    operator.proxy.cut()

    def resumed():
        return [it.query for it in operator.proxy.seen("WATCH") if of_originals(it)][1:]

    query = (await eventually(resumed))[0]
    assert (query["resourceVersion"], query["allowWatchBookmarks"]) == (version, "true")
    assert operator.metric("workqueue_adds_total") == queued


async def test_a_huge_object_is_copied_intact_and_later_events_arrive(hub, operator):
    await edit_original(hub, v="<" * 1_000_000)
    await add_original(hub, "b")

    await until_copied(hub, v="<" * 1_000_000)
    await until_copied(hub, "b")


async def test_nothing_is_written_until_every_cache_has_synced(hub, lab):
    await add_original(hub)
    await (await lab.start(hub, controllers=[copier()])).stop()
    proxy = await lab.proxy(hub)
    slow = proxy.hang("LIST", when=of_originals)

    operator = await lab.start(hub, controllers=[copier()], proxy=proxy, wait=False)
    await eventually(lambda: slow.hits and proxy.seen("WATCH"))

    status, text = await operator.fetch("/readyz")
    assert status == 503
    assert "[-]copier: waiting for the first list of configmaps (role=original)" in text
    slow.end()
    await operator.idle()
    assert proxy.writes() == []


async def test_a_reply_that_is_not_a_list_does_not_empty_the_cache(hub, operator):
    bogus = operator.proxy.fail("LIST", 200, times=1)
    operator.proxy.fail("WATCH", 410, times=1, when=of_originals)

    operator.proxy.cut()
    await eventually(lambda: bogus.hits and len(operator.proxy.seen("LIST")) == 2)
    await operator.idle()

    assert operator.proxy.writes() == []


async def test_an_unreadable_object_is_named_stops_no_other_and_is_not_deleted(hub, operator, logs):
    await edit_original(hub, number="not a number")
    await add_original(hub, "b")

    await until_copied(hub, "b")
    await operator.idle()
    assert await hub.get("ConfigMap", "default/a-copy")
    assert [it["object"] for it in logs if it["event"] == "unreadable object"] == ["default/a"]
    assert operator.metric("ocm_async_unreadable_objects") == 1

    await edit_original(hub, number="2")
    await until_copied(hub, number="2")


async def test_a_write_that_is_undone_during_a_gap_is_made_again(hub, operator):
    def of_copies(seen):
        return not of_originals(seen)

    away = operator.proxy.hang("WATCH", when=of_copies)
    operator.proxy.fail("WATCH", 410, times=1, when=of_copies)
    operator.proxy.cut()
    await eventually(lambda: away.hits)
    await add_original(hub, "b")
    await edit_original(hub, v="2")
    await eventually(lambda: operator.metric("ocm_async_changes_total", result="applied") == 3)

    await hub.delete("ConfigMap", "default/b-copy")
    await edit_original(hub, "a-copy", v="1")
    away.end()

    await until_copied(hub, "b")
    await until_copied(hub, v="2")


async def test_an_object_too_deep_for_the_parser_stops_no_watch_or_list(hub, lab, operator):
    fields = b'{"f:a":' * 1100 + b"{}" + b"}" * 1100
    entry = (
        b'{"manager":"m","operation":"Update","apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":%s}'
        % fields
    )
    patch = b'{"metadata":{"managedFields":[%s]},"data":{"v":"2"}}' % entry
    path = hub.plane.url + await hub.path("ConfigMap", "default/a")
    headers = {
        "Authorization": f"Bearer {hub.plane.token}",
        "Content-Type": "application/merge-patch+json",
    }
    unverified = aiohttp.TCPConnector(ssl=False)
    async with (
        unverified,
        aiohttp.request("PATCH", path, data=patch, headers=headers, connector=unverified) as reply,
    ):
        assert (await reply.read()).count(b"f:a") == 1100

    await until_copied(hub, v="2")
    assert operator.proxy.seen("LIST") == []
    restarted = await lab.start(hub, controllers=[copier()])
    assert restarted.metric("ocm_async_cache_objects") == 2


async def test_a_watch_that_opens_only_to_fail_keeps_ageing(hub, operator):
    broken = b'{"type":"ERROR","object":{"kind":"Status","code":500}}\n'
    fault = operator.proxy.inject("WATCH", streaming(broken), when=of_originals)
    operator.proxy.cut()
    await eventually(lambda: fault.hits >= 2)
    since = time.monotonic()

    await eventually(lambda: fault.hits >= 4)

    waited = time.monotonic() - since
    assert operator.metric("ocm_async_watch_age_seconds") >= waited
