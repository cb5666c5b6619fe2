import pytest

from ocm_async.apis.base.record import PAUSED
from ocm_async.sandbox.fleet import (
    add_addon,
    add_cluster,
    token_condition,
    until_token_ready,
)
from ocm_async.sandbox.waiting import eventually
from tests.envtest.addon.tokens import (
    ACCOUNT,
    ADDON,
    LABELS,
    MARK,
    MCA,
    OBJECTS,
    ONLY,
    ROLE,
    ROLE_REF,
    RULES,
    SUBJECTS,
    converged,
    existing,
)

PAUSE = {"annotations": {PAUSED: "true"}}


async def until_failed(hub, text=""):
    def failed(addon):
        found = token_condition(addon)
        return found["status"] == "False" and text in found["message"]

    return token_condition(await hub.until(MCA, ADDON, failed))


@pytest.mark.parametrize(("kind", "ref"), OBJECTS[:2])
async def test_a_strangers_object_is_neither_taken_over_nor_deleted(hub, lab, kind, ref):
    await add_cluster(hub, "c1")
    stranger = await hub.create(kind, ref)
    await hub.create("RoleBinding", ROLE, labels=LABELS, roleRef=ROLE_REF, subjects=SUBJECTS)
    await add_addon(hub, ADDON)
    operator = await lab.start(hub, ONLY)

    failed = await until_failed(hub, f"{kind} {ref} exists and is not ours")
    assert failed["reason"] == "TokenInfrastructureApplyFailed"
    assert failed["message"].startswith("Failed to apply token infrastructure: ")
    assert await existing(hub) == ["ServiceAccount", "Role"]

    await hub.delete(MCA, ADDON)
    await operator.idle()
    assert await existing(hub) == [kind]
    assert await hub.get(kind, ref) == stranger


async def test_it_recovers_when_the_stranger_leaves_unseen(hub, lab):
    await add_cluster(hub, "c1")
    await hub.create("ServiceAccount", ACCOUNT)
    await add_addon(hub, ADDON)
    operator = await lab.start(hub, ONLY)
    await until_failed(hub)
    await operator.idle()

    await hub.delete("ServiceAccount", ACCOUNT)

    await until_token_ready(hub, ADDON)
    assert len(await existing(hub)) == 3


async def test_a_refusal_is_reported_and_the_other_objects_are_still_applied(hub, lab):
    await add_cluster(hub, "c1")
    operator = await lab.start(hub, ONLY)
    fault = operator.proxy.fail("POST .*/serviceaccounts", 403, message="exceeded quota")

    await add_addon(hub, ADDON)
    await until_failed(hub, "exceeded quota")
    assert await existing(hub) == ["Role"]

    fault.end()
    await until_token_ready(hub, ADDON)


async def test_a_failed_read_of_the_account_is_reported(hub, lab):
    await add_cluster(hub, "c1")
    await hub.create("ServiceAccount", ACCOUNT)
    operator = await lab.start(hub, ONLY)
    operator.proxy.fail("GET .*/serviceaccounts/", 500, message="etcd is unwell")

    await add_addon(hub, ADDON)

    assert (await until_failed(hub))["message"].endswith("etcd is unwell")


async def test_a_blip_does_not_flip_a_true_condition_but_an_outage_does(hub, lab):
    operator = await converged(hub, lab)
    operator.proxy.fail("POST .*/roles", 503, times=2)
    await hub.delete("Role", ROLE)
    await hub.until("Role", ROLE)
    assert operator.proxy.seen("PATCH .*/status") == []

    operator.proxy.fail("POST .*/roles", 503, message="still down")
    await hub.delete("Role", ROLE)
    await until_failed(hub, "still down")


@pytest.mark.parametrize("verb", ["POST", "PATCH"])
async def test_conflicts_use_up_none_of_the_patience_with_server_errors(hub, lab, verb):
    operator = await converged(hub, lab)
    faults = [
        operator.proxy.fail(f"{verb} .*/roles", status, times=times)
        for status, times in ((409, 4 if verb == "POST" else 25), (503, 1))
    ]

    await (hub.delete("Role", ROLE) if verb == "POST" else hub.patch("Role", ROLE, {"rules": []}))
    await hub.until("Role", ROLE, lambda it: it["rules"] == RULES)

    assert all(fault.hits == fault.times for fault in faults)
    assert operator.proxy.seen("PATCH .*/status") == []


@pytest.mark.parametrize(("kind", "ref"), OBJECTS)
async def test_the_end_of_a_pause_is_seen_on_an_object_without_our_label(hub, lab, kind, ref):
    operator = await converged(hub, lab)
    await hub.patch(kind, ref, {"metadata": PAUSE | {"labels": {MARK: None}}})
    await eventually(lambda: operator.metric("ocm_async_held_keys", cause="paused"))
    await operator.idle()
    watches = len(operator.supervisor.runners[0].controller.sources)

    await hub.annotate(kind, ref, {PAUSED: None})

    await hub.until(kind, ref, lambda it: it["metadata"]["labels"] == LABELS)
    (cluster,) = operator.supervisor.metrics.caches.clusters
    await eventually(lambda: len(cluster.informers()) == watches, "its own watch to end")


async def test_upstreams_wording_of_a_failure_stands_until_our_error_changes(hub, lab):
    await add_cluster(hub, "c1")
    operator = await lab.start(hub, ONLY)
    fault = operator.proxy.fail("POST .*/roles", 403, message="first cause")
    await add_addon(hub, ADDON)
    theirs = await until_failed(hub, "first cause") | {"message": "as upstream puts it"}
    await operator.idle()

    await hub.patch_status(MCA, ADDON, {"conditions": [theirs]})
    await operator.idle()
    assert token_condition(await hub.get(MCA, ADDON)) == theirs

    operator.proxy.fail("POST .*/roles", 403, message="second cause")
    fault.end()
    await hub.annotate(MCA, ADDON, {"addon.open-cluster-management.io/wake": "up"})
    await until_failed(hub, "second cause")


async def test_a_paused_object_that_has_drifted_leaves_the_condition_alone(hub, lab):
    operator = await converged(hub, lab)

    await hub.patch("Role", ROLE, {"metadata": PAUSE, "rules": []})
    await hub.patch("RoleBinding", ROLE, {"metadata": PAUSE, "subjects": []})
    await operator.idle()
    assert operator.proxy.writes() == []

    await hub.delete("RoleBinding", ROLE)
    await operator.idle()
    assert await hub.get("RoleBinding", ROLE)

    await hub.delete("ServiceAccount", ACCOUNT)
    uid = (await hub.until("ServiceAccount", ACCOUNT))["metadata"]["uid"]
    await hub.until(MCA, ADDON, lambda it: f"(UID: {uid})" in token_condition(it)["message"])

    await hub.patch("ServiceAccount", ACCOUNT, {"metadata": PAUSE | {"labels": {MARK: None}}})
    resumed = {"annotations": {PAUSED: None}, "labels": {MARK: None}}
    await hub.patch("Role", ROLE, {"metadata": resumed})
    await hub.until("Role", ROLE, lambda it: it["rules"] == RULES)
    await operator.idle()
    assert len(operator.proxy.seen("PATCH .*/status")) == 1


async def test_a_pause_does_not_make_an_addon_ready(hub, lab):
    await add_cluster(hub, "c1")
    await hub.create("Role", ROLE, labels=LABELS, **PAUSE)
    await add_addon(hub, ADDON)

    operator = await lab.start(hub, ONLY)
    assert operator.proxy.seen("PATCH") == []

    await hub.annotate("Role", ROLE, {PAUSED: None})
    await until_token_ready(hub, ADDON)


async def test_a_blip_while_labels_are_restored_disowns_nothing(hub, lab):
    await (await converged(hub, lab)).stop()
    for kind, ref in OBJECTS[:2]:
        await hub.label(kind, ref, {MARK: None})
    proxy = await lab.proxy(hub)
    proxy.fail("GET .*/serviceaccounts/", 503, times=1)

    await lab.start(hub, ONLY, proxy=proxy)

    await hub.until("Role", ROLE, lambda it: it["metadata"]["labels"] == LABELS)
    assert proxy.seen("DELETE|PATCH .*/status") == []
