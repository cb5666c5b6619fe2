"""Objects as release 0.1.0 stored them: format version 1. Never change what is stored here."""

import pytest

from ocm_async.sandbox import fleet, placements
from ocm_async.sandbox.admin import condition
from tests.envtest.multicluster.wrappers import admit, start_admin, until_state

GROUP = "addon.open-cluster-management.io"
CMA, MCA = "ClusterManagementAddOn", "ManagedClusterAddOn"
HOLD, APPROVAL = "ocm-async.io/held-uninstalls", "ocm-async.io/approve-uninstall"
PAUSED, TIER = "ocm-async.io/paused", f"{GROUP}/tier"
SYNCED = {
    TIER: "gold",
    "ocm-async.io/synced-annotations": f'{{"keys":["{TIER}"],"digest":"f230f267ab30e7e5"}}',
}
THEN = "2026-01-01T00:00:00Z"


def owner(body, **flags):
    names = {key: body["metadata"][key] for key in ("name", "uid")}
    reference = {"apiVersion": body["apiVersion"], "kind": body["kind"], "controller": True}
    return {"ownerReferences": [reference | names | flags]}


@pytest.fixture
async def held(any_hub):
    """`logs` is chosen for c0. Its uninstall is held on c1 and c2, in two batches."""
    hub, ends = any_hub, {}
    definition = await placements.define_addon(hub, "logs", "default/some")
    await placements.add_placement(hub, "default/some", ["c0"])
    for cluster in ("c0", "c1", "c2"):
        await fleet.add_cluster(hub, cluster, annotations={TIER: "gold"})
        metadata = owner(definition, blockOwnerDeletion=True)
        addon = await fleet.add_addon(
            hub, f"{cluster}/logs", driver=None, annotations=SYNCED, metadata=metadata
        )
        ends[cluster] = addon["metadata"]["uid"][-12:]
    await hub.annotate(CMA, "logs", {HOLD: f"3f9c1a07be:{ends['c1']} 51d0c2e9aa:{ends['c2']}"})
    return hub


async def until_held(hub, operator, count):
    await hub.until(CMA, "logs", lambda _: operator.metric("ocm_async_held_uninstalls") == count)
    await operator.idle()


async def test_a_hold_still_holds_and_its_codes_still_approve(held, lab):
    operator = await lab.start(held, "--controllers=addon", "--uninstall-delay=0.01")
    await until_held(held, operator, 2)
    assert operator.proxy.writes() == []

    await held.annotate(CMA, "logs", {APPROVAL: "3f9c1a07be"})
    await placements.until_installed(held, "logs", ["c0", "c2"])
    await held.annotate(CMA, "logs", {APPROVAL: "51d0c2e9aa"})
    await placements.until_installed(held, "logs", ["c0"])


async def test_an_approval_that_was_not_yet_carried_out_still_counts(held, lab):
    await held.annotate(CMA, "logs", {APPROVAL: "3f9c1a07be"})
    await held.annotate("ManagedCluster", "c1", {PAUSED: "true"})
    operator = await lab.start(held, "--controllers=addon", "--uninstall-delay=0.01")
    await held.until(CMA, "logs", lambda _: operator.metric("ocm_async_held_keys", cause="paused"))
    await until_held(held, operator, 1)
    assert operator.proxy.seen("DELETE") == []

    await held.annotate("ManagedCluster", "c1", {PAUSED: None})
    await placements.until_installed(held, "logs", ["c0", "c2"])


async def test_synced_annotations_still_tell_what_was_copied(held, lab):
    await held.annotate("ManagedCluster", "c0", {TIER: None})

    operator = await lab.start(held, "--controllers=addon-annotations")

    assert len(operator.proxy.writes()) == 1
    assert "annotations" not in (await held.get(MCA, "c0/logs"))["metadata"]


async def test_a_key_that_the_record_does_not_name_is_the_users(held, lab):
    await held.annotate(MCA, "c0/logs", {f"{GROUP}/own": "x"})
    await held.annotate("ManagedCluster", "c0", {TIER: None})

    await lab.start(held, "--controllers=addon-annotations")

    assert (await held.get(MCA, "c0/logs"))["metadata"]["annotations"] == {f"{GROUP}/own": "x"}


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
async def test_a_copy_its_child_and_its_finalizer(hub, second, lab, kind):
    wrapper, ref, payload = f"MultiCluster{kind}", "default/settings", {"data": {"key": "dmFsdWU="}}
    template = payload | {"metadata": {"labels": {"team": "a"}}}
    spec = {"placement": {"clusters": [{"name": "east"}]}, "template": template}
    message = f"{kind} created"
    complete = {"type": "DeployComplete", "status": "True", "message": message}
    report = {"name": "east", "state": "Succeeded", "message": message, "lastUpdateTime": THEN}
    status = {
        "state": "Succeeded",
        "clusters": [report],
        "conditions": [complete | {"lastTransitionTime": THEN}],
    }
    await hub.create(wrapper, ref, spec=spec, status=status)
    managed = {"verrazzano-managed": "true"}
    copy = await second.create(
        wrapper,
        ref,
        labels={"ocm-async.io/copy": "true"} | (managed if kind == "ConfigMap" else {}),
        metadata={"finalizers": [f"multicluster{kind.lower()}.verrazzano.io"]},
        spec=spec,
        status=status,
    )
    applied = '{"cluster":"east","labels":["team","verrazzano-managed"],"annotations":[]}'
    await second.create(
        kind,
        ref,
        labels=managed | {"team": "a"},
        annotations={"ocm-async.io/applied": applied},
        metadata=owner(copy),
        **payload,
    )
    link, name = await lab.proxy(hub), f"multicluster-{kind.lower()}"
    token = await admit(hub, "east", "default")
    await start_admin(lab, hub, reconciler=name)
    operator = await lab.start(
        second,
        f"--controllers={name},{name}-agent",
        *("--cluster-name=east", "--sync-namespaces=default", "--uninstall-delay=0.01"),
        f"--admin-kubeconfig={lab.kubeconfig(link, token)}",
    )
    await until_state(hub, "Succeeded", wrapper, ref, east="Succeeded")
    assert operator.proxy.writes() == []
    assert condition(await second.get(wrapper, ref), "DeployComplete")["status"] == "True"

    await hub.patch(wrapper, ref, {"spec": {"template": {"metadata": {"labels": None}}}})
    await second.until(kind, ref, lambda child: child["metadata"]["labels"] == managed)
    await hub.delete(wrapper, ref)
    await second.until_gone(wrapper, ref)
    assert await second.get(kind, ref) is None
