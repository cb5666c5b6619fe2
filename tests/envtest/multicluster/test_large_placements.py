"""An agent polls a wrapper that many clusters report on, and misses nothing by it."""

import itertools

import pytest

from ocm_async.apis.base.record import Key
from ocm_async.apis.multicluster import MultiClusterConfigMap
from ocm_async.controllers.multicluster.payloads import originals_for
from ocm_async.controllers.multicluster.turns import LARGE
from ocm_async.kube.connection import Connection
from ocm_async.kube.resource import revision
from ocm_async.kube.transport import Limits
from ocm_async.runtime.cache import muting
from ocm_async.runtime.cache.cluster import open_cluster
from ocm_async.sandbox.waiting import eventually
from tests.envtest.multicluster.wrappers import (
    LONG_AGO,
    MCCM,
    NAMESPACE,
    REF,
    edit,
    place,
    reports,
    uid,
    until_message,
    until_value,
)

CROWD = ["east", *(f"c{number}" for number in range(LARGE))]
KEY, OTHER = Key(NAMESPACE, "settings"), f"{NAMESPACE}/other"
BULKY = {"data": {"k": "v1", "bulk": "x" * muting.BYTES}}


@pytest.fixture(autouse=True)
def _rare_polls(monkeypatch):
    monkeypatch.setattr(muting, "POLL_PERIOD", 600)


def is_muted(seen):
    return seen.query.get("fieldSelector") == "metadata.name!=settings"


def is_poll(seen):
    return seen.query.get("fieldSelector") == "metadata.name=settings"


def watches(link):
    return link.seen("WATCH .*/multiclusterconfigmaps")


async def until_muted(hub, link):
    """Write the wrapper until it is left out of the watch."""
    numbers = itertools.count()

    async def muted():
        if is_muted(last := watches(link)[-1]):
            return last.status
        await hub.annotate(MCCM, REF, {"noise": str(next(numbers))})
        return False

    await eventually(muted, "the wrapper to be muted")


async def until_unmuted(link):
    await eventually(lambda: not is_muted(watches(link)[-1]), "the wrapper to be watched again")


async def test_a_muted_wrapper_is_edited_deleted_and_made_again(hub, east):
    await place(hub, *CROWD, template=BULKY)
    await east.start()
    await until_message(hub, "east", "created")
    await until_muted(hub, east.link)

    await edit(hub, data={"k": "v2"})
    await place(hub, "east", ref=OTHER)
    await until_value(east.cluster, "v1", OTHER)
    assert (await east.cluster.get("ConfigMap", REF))["data"]["k"] == "v1"
    east.link.cut()  # a poll follows each watch
    await until_value(east.cluster, "v2")
    await until_message(hub, "east", "updated")

    await until_muted(hub, east.link)
    await hub.delete(MCCM, REF)
    east.link.cut()
    await east.cluster.until_gone("ConfigMap", REF)

    await place(hub, *CROWD, template={"data": {"k": "v3"}})
    east.link.cut()
    await until_value(east.cluster, "v3")


async def test_a_failed_poll_deletes_nothing(hub, east):
    await place(hub, *CROWD, template=BULKY)
    await east.start()
    child = await until_value(east.cluster, "v1")
    await until_muted(hub, east.link)

    refusal = east.link.fail("LIST", 404)
    east.link.cut()
    await eventually(lambda: refusal.hits > 2)
    assert any(is_poll(it) and it.status == 404 for it in east.link.requests)
    await east.until_link(False)
    await edit(hub, data={"k": "v2"})
    refusal.end()

    assert uid(await until_value(east.cluster, "v2")) == uid(child)
    assert not east.operator.proxy.seen("DELETE")


async def test_a_report_from_a_stale_cache_costs_one_read_and_one_write(hub, east):
    await place(hub, *CROWD, template=BULKY)
    copy_held = (await east.start()).operator.proxy.hang("PATCH .*/configmaps/")
    await until_message(hub, "east", "created")
    await edit(hub, data={"k": "v2"})
    await eventually(lambda: copy_held.hits)
    await until_muted(hub, east.link)
    entries = (await hub.get(MCCM, REF))["status"]["clusters"]
    theirs = {"name": "c0", "state": "Failed", "message": "no", "lastUpdateTime": LONG_AGO}
    await hub.patch_status(MCCM, REF, {"clusters": [*entries, theirs]})
    await hub.until(MCCM, REF, lambda it: it["status"]["state"] == "Failed")
    east.link.requests.clear()

    copy_held.end()

    assert reports(await until_message(hub, "east", "updated"))["c0"] == "Failed"
    assert [it.verb for it in east.link.seen("GET|PUT")] == ["GET", "PUT"]


async def test_a_refused_report_is_sent_again_and_is_no_error(hub, east):
    await east.start()
    conflicts = east.link.fail("PUT", 409, times=2)

    await place(hub, *CROWD)

    await until_message(hub, "east", "created")
    assert conflicts.hits == 2
    assert east.operator.metric("controller_runtime_reconcile_errors_total") == 0


@pytest.fixture
async def link(hub, lab):
    return await lab.proxy(hub)


def reaching(hub, link, limits=None):
    plane = hub.plane
    connection = Connection(
        server=link.url, authority=plane.authority.file, token=plane.token.encode()
    )
    return open_cluster(connection, limits)


@pytest.mark.parametrize("cut", [True, False], ids=["poll ahead of watch", "watch ends itself"])
@pytest.mark.parametrize("ending", ["edit", "deletion"])
async def test_it_is_watched_again_with_no_gap_and_no_replay(hub, link, monkeypatch, ending, cut):
    monkeypatch.setattr(muting, "POLL_PERIOD", 1.5)
    await place(hub, *CROWD, template=BULKY)
    heard = []
    async with reaching(hub, link) as cluster:
        with cluster.watching(originals_for("east", MultiClusterConfigMap, "")) as informer:
            await eventually(lambda: watches(link))
            with informer.listening(lambda old, new: heard.append(new and revision(new.version))):
                await until_muted(hub, link)
                for value in ("v2", "v3"):
                    await edit(hub, data={"k": value})
                if ending == "deletion":
                    await hub.delete(MCCM, REF)
                if cut:
                    link.cut()
                await until_unmuted(link)
                await place(hub, "east", ref=OTHER)  # it comes after any replay
                await eventually(lambda: informer.store.get(Key(NAMESPACE, "other")))
            stored = informer.store.get(KEY)

    assert (stored and stored.template.data["k"]) == ("v3" if ending == "edit" else None)
    versions = [it for it in heard if it]
    assert versions == sorted(set(versions))
    assert (None in heard) == (heard[-2] is None) == (ending == "deletion")
    assert len([it for it in link.seen("LIST") if not is_poll(it)]) == 1


async def test_a_small_placement_is_always_watched(hub, link):
    await place(hub, *CROWD[: LARGE - 1], template=BULKY)
    async with reaching(hub, link) as cluster:
        with cluster.watching(originals_for("east", MultiClusterConfigMap, "")) as informer:
            await informer.synced.wait()
            for number in range(3 * muting.EVENTS):
                await edit(hub, data={"k": str(number)})
            await eventually(lambda: informer.store.get(KEY).template.data["k"] == str(number))

    assert not any(map(is_muted, watches(link)))


async def test_checks_for_a_restore_never_read_a_large_wrapper(hub, link):
    await place(hub, *CROWD)
    async with reaching(hub, link, Limits(watch_timeout=1)) as cluster:
        with cluster.watching(originals_for("east", MultiClusterConfigMap, "")) as informer:
            await eventually(lambda: link.seen("SAMPLE"))
            await edit(hub, data={"k": "v2"})
            await eventually(lambda: informer.store.get(KEY).template.data["k"] == "v2")
            checks = len(link.seen("SAMPLE"))
            await eventually(lambda: len(link.seen("SAMPLE")) > checks + 2)

    assert not any(map(is_poll, link.seen("SAMPLE")))
    assert len(link.seen("LIST")) == 1, "none of them took it for a restore"
