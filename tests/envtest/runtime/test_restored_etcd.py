"""etcd is really put back to an earlier state, under a running operator."""

import pytest

from ocm_async.apis.base.record import Key
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness import etcd
from tests.envtest.harness.copier import (
    ORIGINALS,
    add_original,
    copier,
    edit_original,
    until_copied,
)

FLAGS = "--watch-timeout=2", "--lease-duration=3", "--renew-deadline=2", "--retry-period=0.2"
LEASE = "open-cluster-management/ocm-async"


@pytest.fixture
async def cluster(own_cluster):
    return await own_cluster()


async def copies(cluster):
    found = await cluster.all("ConfigMap", "default", {"role": "copy"})
    return {it["metadata"]["name"]: it["data"]["v"] for it in found}


def cached(operator):
    (cluster,) = operator.supervisor.metrics.caches.clusters
    return cluster.cached(ORIGINALS)


@pytest.mark.parametrize("revision", ["behind", "passed"])
@pytest.mark.parametrize("api_server", ["restarted", "left running"])
async def test_caches_own_writes_and_the_lease_recover(cluster, lab, api_server, revision):
    plane = cluster.plane
    for name in ("a", "deleted-later", "damaged"):
        await add_original(cluster, name)
    options = {"controllers": [copier()], "elect": True, "token": plane.token}
    await (await lab.start(cluster, *FLAGS, **options)).stop()
    await edit_original(cluster, "damaged-copy", v="damage")
    saved = await etcd.snapshot(plane)
    operator = await lab.start(cluster, *FLAGS, **options)
    await etcd.advance(plane, await etcd.revision(plane) + (500 if revision == "behind" else 20))
    await cluster.delete("ConfigMap", "default/deleted-later")
    await add_original(cluster, "lost")
    await edit_original(cluster, v="lost")
    await operator.idle()
    old = await etcd.revision(plane)

    unanswered = operator.proxy.hang("SAMPLE|LIST")
    if api_server == "restarted":
        plane.stop_api_server()
    await etcd.restore(plane, saved)
    if api_server == "restarted":
        await plane.start_api_server()
    await add_original(cluster, "new")
    if revision == "passed":
        await etcd.advance(plane, old + 50)
        await add_original(cluster, "newer")
    unanswered.end()

    names = ["a", "deleted-later", "damaged", "new", *(["newer"] if revision == "passed" else [])]

    async def all_is_right():
        return await copies(cluster) == {f"{name}-copy": "1" for name in names}

    await eventually(all_is_right)
    assert {it.name for it in cached(operator).all().complete()} == set(names)
    await edit_original(cluster, v="afterwards")
    await until_copied(cluster, v="afterwards")
    assert (await cluster.get("Lease", LEASE))["spec"]["holderIdentity"]
    assert (await etcd.revision(plane) > old) == (revision == "passed")
    stale = (api_server, revision) == ("left running", "behind")
    assert ("restart it" in (await operator.fetch("/readyz?verbose"))[1]) == stale


async def test_a_version_that_is_given_out_again_hides_no_change(cluster, lab):
    await add_original(cluster)
    operator = await lab.start(cluster, *FLAGS, controllers=[copier()])
    saved = await etcd.snapshot(cluster.plane)
    await etcd.advance(cluster.plane, await etcd.revision(cluster.plane) + 50)
    lost = (await edit_original(cluster, v="lost"))["metadata"]["resourceVersion"]
    await operator.idle()

    with operator.proxy.outage():
        await etcd.restore(cluster.plane, saved)
        await cluster.get("ConfigMap", "default/a")  # until the API server has found etcd again
        await etcd.advance(cluster.plane, int(lost) - 2)
        await edit_original(cluster, v="kept")

    await until_copied(cluster, v="kept")
    assert cached(operator).get(Key("default", "a")).data == {"v": "kept"}


async def test_checks_cause_no_list_whether_idle_compacted_or_busy(hub, lab):
    await add_original(hub)
    operator = await lab.start(hub, "--watch-timeout=1", controllers=[copier()])
    proxy, edits = operator.proxy, iter(range(10**6))
    await eventually(lambda: proxy.seen("SAMPLE"))
    await etcd.compact(hub.plane)
    await eventually(lambda: len(proxy.seen("SAMPLE")) >= 4)

    async def edit_while_it_checks():
        await edit_original(hub, v=str(next(edits)))
        return len(proxy.seen("SAMPLE")) >= 8

    late = proxy.hang("SAMPLE", times=1)
    await eventually(lambda: late.hits)
    await edit_original(hub, v="during a check")
    await operator.idle()
    late.end()
    await eventually(edit_while_it_checks)

    assert len(proxy.seen("LIST")) == 2
    assert any("resourceVersionMatch" in it.query for it in proxy.seen("SAMPLE"))
    assert all("metadata.name=" in it.query["fieldSelector"] for it in proxy.seen("SAMPLE"))
