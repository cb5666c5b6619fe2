"""With our CRDs, a status says which spec it describes. With others, it goes without."""

import pytest

from ocm_async.sandbox.admin import sandbox_cluster
from ocm_async.sandbox.crds import read_definitions
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness import etcd
from tests.envtest.multicluster.wrappers import (
    CONFIGMAPS,
    DEPLOY,
    FAMILY,
    MCCM,
    MCS,
    REF,
    edit,
    enrol,
    kubectl,
    move,
    place,
    reports,
    start_admin,
    try_kubectl,
    until_message,
    until_state,
    until_value,
)

OK = "Succeeded"
CRDS = DEPLOY / "chart/files/multicluster-crds"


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
    operator, east = await start_admin(lab, admin), await join(lab, admin, managed)
    await place(admin, "local", "east")
    assert await wait(admin, "60s")

    await operator.stop()
    child_held = east.operator.proxy.hang("PATCH .*/configmaps/")
    await edit(admin, data={"k": "v2"})
    assert not await wait(admin, "0s")

    await start_admin(lab, admin)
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


@pytest.mark.parametrize("ours", ["admin", "managed"])
async def test_only_the_admins_crds_decide_whether_generations_are_told(pair, hub, lab, ours):
    admin, managed = (pair[0], hub) if ours == "admin" else (hub, pair[0])
    await start_admin(lab, admin)
    east = await join(lab, admin, managed)
    await place(admin, "east")
    await until_state(admin, OK)

    await edit(admin, data={"k": "v2"})

    await until_value(managed, "v2")
    assert generations(await until_message(admin, "east", "updated")) == {
        "east": 2 if ours == "admin" else None
    }
    assert await wait(admin, "60s")
    await east.operator.idle()
    assert len([it for it in east.writes() if it.status == 200]) == 2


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
