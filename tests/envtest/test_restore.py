"""Restore a whole backup as backup tools do: in any order, with new UIDs and without status."""

import random

import anyio
import pytest

from ocm_async.apis.addon import GROUP
from ocm_async.kube.errors import AlreadyExists
from ocm_async.sandbox import fleet, placements
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness import etcd
from tests.envtest.multicluster.wrappers import (
    CONFIGMAPS,
    MCCM,
    enrol,
    place,
    start_admin,
    until_state,
)

DELAY = 0.02
FLAGS = ("--controllers=addon", f"--uninstall-delay={DELAY}")
MCA, CLUSTERS, PLACEMENT = "ManagedClusterAddOn", ["c0", "c1", "c2"], "apps/all"
BY_HAND = {f"{GROUP}/values": "{}", f"{GROUP}/hosting-cluster-name": "host", "example.com/a": "b"}
PULL_SECRET = "open-cluster-management-image-pull-credentials"
NAMESPACES = [*CLUSTERS, "apps", "agents", "sources"]
KINDS = [
    *("ManagedCluster", "ClusterManagementAddOn", "Placement", "PlacementDecision", MCA),
    *("ServiceAccount", "Role", "RoleBinding", "Secret"),
]

orders = pytest.mark.parametrize(
    ("seed", "midway"), [(1, False), (2, True), (3, False), (4, True), (5, False), (6, True)]
)


def backed_up(body, kind):
    kept = ("name", "namespace", "labels", "annotations")
    metadata = {key: value for key, value in body["metadata"].items() if key in kept}
    rest = {key: value for key, value in body.items() if key != "status"}
    return rest | {"kind": kind, "metadata": metadata}


async def restore(cluster, backup, seed, midway, start):
    """Returns the operator. One of the same name that exists already is updated."""
    dice = random.Random(seed)
    backup = dice.sample(backup, len(backup))
    starts_at = dice.randrange(1, len(backup)) if midway else 0
    for number, body in enumerate(backup):
        if number == starts_at:
            operator = await start()
        try:
            await cluster.create_from(body)
        except AlreadyExists:
            ref = f"{body['metadata'].get('namespace', '')}/{body['metadata']['name']}"
            await cluster.patch(body["kind"], ref, body)
        if number >= starts_at:
            await be_slow(operator)
    return operator


async def be_slow(operator):
    """The restore's own pace: each state lasts for longer than the delay."""
    await operator.idle()
    await anyio.sleep(2 * DELAY)


async def schedule(hub, operator=None):
    """What the scheduler and the clusters' agents do, once the objects are there."""
    for part, cluster in enumerate(CLUSTERS):
        await placements.decide(hub, PLACEMENT, [cluster], part)
        if operator:
            await be_slow(operator)
    await placements.until_installed(hub, "logs", CLUSTERS)
    for cluster in CLUSTERS:
        await fleet.set_driver(hub, f"{cluster}/logs", "token")
        await fleet.until_token_ready(hub, f"{cluster}/logs")


async def add_namespaces(hub):
    for name in NAMESPACES:
        labels = {f"{GROUP}/namespace": str(name == "agents").lower()}
        await hub.create("Namespace", name, labels=labels)


@pytest.fixture(scope="module")
def backups():
    return {}


@pytest.fixture
async def backup(hub, lab, backups, shared_cluster):
    """Taken once, from a hub that the operator has converged and someone has then edited."""
    if not backups:
        await add_namespaces(hub)
        for cluster in CLUSTERS:
            await fleet.add_cluster(hub, cluster, annotations={f"{GROUP}/tier": "gold"})
        await hub.create("Secret", f"sources/{PULL_SECRET}")
        await hub.create("Placement", PLACEMENT, spec={})
        await placements.define_addon(hub, "logs", PLACEMENT)
        operator = await lab.start(hub, *FLAGS, "--source-namespace=sources")
        await schedule(hub)
        await operator.idle()
        await operator.stop()
        for kind, ref in edited():
            await hub.annotate(kind, ref, BY_HAND)
        backups["hub"] = [
            backed_up(body, kind)
            for kind in KINDS
            for body in await hub.all(kind)
            if body["metadata"].get("namespace", "apps") in NAMESPACES
        ]
        await etcd.reset(hub.plane, (await shared_cluster("hub"))[1])
    return backups["hub"]


def edited():
    yield "Secret", f"agents/{PULL_SECRET}"
    for cluster in CLUSTERS:
        yield from ((MCA, f"{cluster}/logs"), ("ServiceAccount", f"{cluster}/logs-agent"))


@orders
async def test_a_hub_loses_nothing(hub, lab, backup, seed, midway):
    await add_namespaces(hub)

    operator = await restore(
        hub, backup, seed, midway, lambda: lab.start(hub, *FLAGS, "--source-namespace=sources")
    )
    await schedule(hub, operator)
    await operator.idle()

    assert operator.proxy.seen("DELETE") == []
    assert operator.metric("ocm_async_held_uninstalls") == 0
    for kind, ref in edited():
        assert BY_HAND.items() <= (await hub.get(kind, ref))["metadata"]["annotations"].items()


@orders
async def test_a_managed_cluster_loses_nothing_while_its_admin_is_restored(
    hub, second, lab, seed, midway
):
    east = await (await enrol(lab, hub, second, "east", reconciler=CONFIGMAPS)).start()
    refs = [f"shop/n{number}" for number in range(4)]

    async def start():
        return await start_admin(lab, hub, f"--uninstall-delay={DELAY}")

    for ref in refs:
        await place(hub, "east", ref=ref)
    operator = await start()
    for ref in refs:
        await until_state(hub, "Succeeded", ref=ref)
    await operator.stop()
    backup = [backed_up(it, kind) for kind in (MCCM, "Delivery") for it in await hub.all(kind)]
    for body in backup:
        await hub.delete(body["kind"], "{namespace}/{name}".format_map(body["metadata"]))

    operator = await restore(hub, backup, seed, midway, start)

    for ref in refs:
        await until_state(hub, "Succeeded", ref=ref, east="Succeeded")
    await eventually(lambda: operator.metric("ocm_async_held_uninstalls") == 0)
    assert east.operator.proxy.seen("DELETE") == []
