"""With our CRDs, a status says which spec it describes. With others, it goes without."""

import pytest

from ocm_async.controllers.multicluster import status
from ocm_async.sandbox.admin import sandbox_cluster
from ocm_async.sandbox.crds import read_definitions
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness import etcd
from tests.envtest.multicluster.wrappers import (
    CONFIGMAPS,
    DEPLOY,
    FAMILY,
    LONG_AGO,
    MCCM,
    MCS,
    ONLY,
    REF,
    edit,
    enrol,
    kubectl,
    move,
    place,
    reports,
    try_kubectl,
    until_message,
    until_state,
    until_value,
)

OK = "Succeeded"
CRDS = DEPLOY / "multicluster-crds"


@pytest.fixture(scope="module")
async def shared_pair():
    async with (
        sandbox_cluster(read_definitions(CRDS)) as admin,
        sandbox_cluster(read_definitions(CRDS)) as managed,
    ):
        yield [(each, await etcd.keys(each.plane)) for each in (admin, managed)]


@pytest.fixture
def pair(shared_pair, lab):
    """Two clusters with our CRDs."""
    for cluster, baseline in shared_pair:
        lab.stack.push_async_callback(etcd.reset, cluster.plane, baseline)
    return [lab.know(cluster) for cluster, _ in shared_pair]


async def join(lab, admin, cluster):
    return await (await enrol(lab, admin, cluster, "east", reconciler=CONFIGMAPS)).start()


async def wait(cluster, at_most, kind="mccm"):
    words = "-n", "shop", "wait", f"{kind}/settings", "--for=condition=DeployComplete"
    done = await try_kubectl(cluster, *words, f"--timeout={at_most}")
    assert done.status == 0 or "condition not met" in done.err
    return done.status == 0


def generations(wrapper):
    return reports(wrapper, "observedGeneration")


def without_generations(node):
    if isinstance(node, dict):
        return {
            key: without_generations(value)
            for key, value in node.items()
            if key not in ("observedGeneration", "default")
        }
    return [without_generations(it) for it in node] if isinstance(node, list) else node


async def test_kubectl_waits_until_every_cluster_has_the_edit(pair, lab):
    admin, managed = pair
    operator, east = await lab.start(admin, ONLY), await join(lab, admin, managed)
    await place(admin, "local", "east")
    assert await wait(admin, "60s")

    await operator.stop()
    child_held = east.operator.proxy.hang("PATCH .*/configmaps/")
    await edit(admin, data={"k": "v2"})
    assert not await wait(admin, "0s")

    await lab.start(admin, ONLY)
    await eventually(lambda: child_held.hits)
    waiting = await until_state(admin, "Pending")
    assert waiting["status"]["observedGeneration"] == 2
    assert generations(waiting) == {"local": 2, "east": 1}
    assert not await wait(admin, "0s")

    child_held.end()
    assert await wait(admin, "60s")
    assert (await managed.get("ConfigMap", REF))["data"] == {"k": "v2"}

    # A new copy counts from 1 again, and this edit changes no child.
    await managed.delete(MCCM, REF)
    await managed.until(MCCM, REF, lambda it: generations(it) == {"east": 1})
    await move(admin, "east")
    assert await wait(admin, "60s")
    assert generations(await admin.get(MCCM, REF)) == {"east": 3}


async def test_an_agent_that_knows_no_generations_is_not_waited_for_or_fought(
    pair, lab, monkeypatch
):
    monkeypatch.setattr(status, "RESTORE_AFTER", 3.0)
    admin, managed = pair
    operator, east = await lab.start(admin, ONLY), await join(lab, admin, managed)
    await place(admin, "local", "east", "old")
    stored = await until_state(admin, "Pending", local=OK, east=OK)

    # As the first release reports: the whole list, with the fields that it knows.
    others = without_generations(stored["status"]["clusters"])
    for number in range(7):
        entry = {"name": "old", "state": OK, "message": str(number), "lastUpdateTime": LONG_AGO}
        await admin.patch_status(MCCM, REF, {"clusters": [*others, entry]})
        await east.operator.idle()

    await admin.until(MCCM, REF, lambda it: generations(it) == {"local": 1, "east": 1, "old": None})
    await edit(admin, data={"k": "v2"})
    assert await wait(admin, "60s")
    assert generations(await admin.get(MCCM, REF)) == {"local": 2, "east": 2, "old": None}
    for each in (operator, east.operator):
        assert each.metric("ocm_async_write_fights_total") == 0


@pytest.mark.parametrize("ours", ["admin", "managed"])
async def test_with_our_crds_on_one_side_no_generation_is_claimed(pair, hub, lab, ours):
    admin, managed = (pair[0], hub) if ours == "admin" else (hub, pair[0])
    await lab.start(admin, ONLY)
    east = await join(lab, admin, managed)
    await place(admin, "east")
    await until_state(admin, OK)

    await edit(admin, data={"k": "v2"})

    await until_value(managed, "v2")
    assert generations(await until_message(admin, "east", "updated")) == {"east": None}
    assert await wait(admin, "60s")
    await east.operator.idle()
    assert len([it for it in east.link.writes() if it.status == 200]) == 2


async def test_generations_begin_when_our_crds_replace_ones_that_prune_them(own_cluster, lab):
    cluster = await own_cluster([without_generations(it) for it in read_definitions(CRDS)])
    await place(cluster, "local")
    await place(cluster, "local", kind=MCS, template={})
    operator = await lab.start(cluster, FAMILY)
    assert await wait(cluster, "60s")
    assert not any("observedGeneration" in str(it.body) for it in operator.proxy.writes())

    await kubectl(cluster, "apply", "--server-side", "--force-conflicts", "-k", CRDS)

    for kind in (MCCM, MCS):
        await cluster.until(kind, REF, lambda it: generations(it) == {"local": 1})
        assert await wait(cluster, "60s", kind)
