from ocm_async.kube.client import Client
from ocm_async.kube.connection import Connection
from ocm_async.kube.errors import Forbidden
from ocm_async.sandbox.fleet import (
    add_addon,
    add_cluster,
    set_driver,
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


async def test_objects_and_condition_are_those_of_upstream(any_hub, lab):
    await converged(any_hub, lab)

    account, role, binding = objects = [await any_hub.get(*each) for each in OBJECTS]
    assert [each["metadata"]["labels"] for each in objects] == [LABELS] * 3
    assert not any("ownerReferences" in each["metadata"] for each in objects)
    assert role["rules"] == RULES
    assert (binding["subjects"], binding["roleRef"]) == (SUBJECTS, ROLE_REF)
    found = token_condition(await any_hub.get(MCA, ADDON))
    assert found.pop("lastTransitionTime").endswith("Z")
    assert found == {
        "type": "TokenInfrastructureReady",
        "status": "True",
        "reason": "TokenInfrastructureReady",
        "message": f"ServiceAccount c1/logs-agent (UID: {account['metadata']['uid']}) is ready",
    }


async def test_only_its_own_cluster_can_get_a_token(hub, lab):
    await converged(hub, lab)

    async def mint(cluster):
        certificate, key = hub.plane.authority.issue(
            "agent", f"system:open-cluster-management:{cluster}"
        )
        authority = hub.plane.authority.file
        agent = Connection(
            server=hub.plane.url, authority=authority, certificate=certificate, key=key
        )
        async with Client(agent) as client:
            try:
                return await client.post(f"{await hub.path('ServiceAccount', ACCOUNT)}/token", {})
            except Forbidden:
                return None

    assert (await eventually(lambda: mint("c1")))["status"]["token"]
    assert await mint("c2") is None


async def test_a_new_addon_costs_four_requests_with_every_controller_on(any_hub, lab):
    await add_cluster(any_hub, "c1")
    operator = await lab.start(any_hub)
    operator.proxy.requests.clear()

    await add_addon(any_hub, ADDON)
    await until_token_ready(any_hub, ADDON)
    await operator.idle()

    sent = [(each.verb, each.path.rpartition("/")[2]) for each in operator.proxy.seen("(?!WATCH)")]
    assert sent == [
        ("POST", "serviceaccounts"),
        ("POST", "roles"),
        ("POST", "rolebindings"),
        ("PATCH", "status"),
    ]


async def test_a_new_addon_is_reconciled_once(hub, lab):
    await add_cluster(hub, "c1")
    operator = await lab.start(hub, ONLY)

    await add_addon(hub, ADDON)
    await until_token_ready(hub, ADDON)
    await operator.idle()

    assert operator.metric("controller_runtime_reconcile_total") == 1


async def test_a_restart_writes_nothing_for_settled_addons_or_those_without_tokens(any_hub, lab):
    await (await converged(any_hub, lab)).stop()
    await add_addon(any_hub, "c1/on-certificates", driver="csr")
    await add_addon(any_hub, "c1/unregistered", driver=None)

    operator = await lab.start(any_hub, ONLY)

    assert operator.metric("controller_runtime_reconcile_total", result="success") >= 1
    assert operator.proxy.writes() == []
    assert operator.proxy.seen("GET .*/namespaces/c") == []


async def test_after_a_restart_addons_that_wait_for_tokens_go_first(hub, lab):
    await (await converged(hub, lab)).stop()
    await hub.delete("Role", ROLE)
    await add_cluster(hub, "c2")
    for cluster in ("c1", "c2"):
        await add_addon(hub, f"{cluster}/zz-listed-last")

    operator = await lab.start(hub, ONLY, "--workers=1")

    assert [it.body["metadata"]["name"] for it in operator.proxy.seen("POST .*/roles")] == [
        "zz-listed-last-token-role",
        "zz-listed-last-token-role",
        "logs-token-role",
    ]


async def test_each_deleted_object_comes_back(hub, lab):
    operator = await converged(hub, lab)
    before = token_condition(await hub.get(MCA, ADDON))

    for kind, ref in OBJECTS:
        await hub.delete(kind, ref)
        await hub.until(kind, ref)
        await operator.idle()

    after = token_condition(await hub.get(MCA, ADDON))
    assert (await hub.get("ServiceAccount", ACCOUNT))["metadata"]["uid"] in after["message"]
    assert after["lastTransitionTime"] == before["lastTransitionTime"]


async def test_drift_is_repaired_and_what_others_added_stays(hub, lab):
    await converged(hub, lab)
    extra = {"labels": {"team": "a"}, "annotations": {"note": "b"}}

    await hub.patch("Role", ROLE, {"metadata": extra, "rules": RULES[::-1]})
    await hub.patch("RoleBinding", ROLE, {"subjects": [{"kind": "User", "name": "eve"}]})
    stripped = {"metadata": {"labels": {MARK: None}}, "secrets": [{"name": "kept"}]}
    await hub.patch("ServiceAccount", ACCOUNT, stripped)

    role = await hub.until("Role", ROLE, lambda it: it["rules"] == RULES)
    assert role["metadata"]["labels"] == LABELS | {"team": "a"}
    assert role["metadata"]["annotations"] == {"note": "b"}
    await hub.until("RoleBinding", ROLE, lambda it: it["subjects"] == SUBJECTS)
    account = await hub.until(
        "ServiceAccount", ACCOUNT, lambda it: it["metadata"]["labels"] == LABELS
    )
    assert account["secrets"] == [{"name": "kept"}]


async def test_a_binding_to_the_wrong_role_is_replaced(hub, lab):
    await add_cluster(hub, "c1")
    wrong = {"kind": "ClusterRole", "name": "view"}
    await hub.create("RoleBinding", ROLE, labels=LABELS, annotations={"a": "b"}, roleRef=wrong)
    await add_addon(hub, ADDON)

    await lab.start(hub, ONLY)

    binding = await hub.until("RoleBinding", ROLE, lambda it: it["roleRef"] == ROLE_REF)
    assert (binding["subjects"], binding["metadata"]["annotations"]) == (SUBJECTS, {"a": "b"})
    await until_token_ready(hub, ADDON)


async def test_conditions_of_other_writers_keep_their_place_and_content(hub, lab):
    operator = await converged(hub, lab)
    ours = token_condition(await hub.get(MCA, ADDON))
    theirs = ours | {"type": "TokenRefreshed", "message": "", "observedGeneration": 1}
    await hub.patch_status(MCA, ADDON, {"conditions": [ours, theirs]})

    await hub.delete("ServiceAccount", ACCOUNT)
    await operator.idle()

    first, second = (await hub.get(MCA, ADDON))["status"]["conditions"]
    assert (first["type"], second) == ("TokenInfrastructureReady", theirs)
    assert first["message"] != ours["message"]


async def test_a_change_of_driver_removes_the_objects_and_then_the_condition(any_hub, lab):
    operator = await converged(any_hub, lab)

    await set_driver(any_hub, ADDON, "csr")
    await any_hub.until(MCA, ADDON, lambda addon: not token_condition(addon))

    assert await existing(any_hub) == []
    assert [each.verb for each in operator.proxy.writes()] == ["DELETE"] * 3 + ["PATCH"]
    assert all(each.body["preconditions"]["uid"] for each in operator.proxy.seen("DELETE"))


async def test_the_condition_stays_while_cleanup_fails(hub, lab):
    operator = await converged(hub, lab)
    fault = operator.proxy.fail("DELETE .*/roles/", 500)

    await set_driver(hub, ADDON, "csr")
    await eventually(lambda: fault.hits >= 2)
    assert token_condition(await hub.get(MCA, ADDON))

    fault.end()
    await hub.until(MCA, ADDON, lambda addon: not token_condition(addon))


async def test_a_terminating_addon_keeps_its_objects_and_gets_no_new_ones(hub, lab):
    operator = await converged(hub, lab)
    await hub.patch(MCA, ADDON, {"metadata": {"finalizers": ["example.com/hold"]}})

    await hub.delete(MCA, ADDON)
    await operator.idle()

    assert len(await existing(hub)) == 3
    await hub.delete("Role", "c1/logs-token-role")
    await operator.idle()
    assert operator.proxy.writes() == []

    await hub.patch(MCA, ADDON, {"metadata": {"finalizers": []}})
    await operator.idle()
    assert await existing(hub) == []


async def test_leftovers_from_downtime_are_cleaned_up(hub, lab):
    await add_cluster(hub, "c1")
    await add_addon(hub, ADDON, driver="csr")  # it never got the condition
    await hub.create("ServiceAccount", ACCOUNT, labels=LABELS)
    await hub.ensure_namespace("no-addon")
    await hub.create("Role", "no-addon/logs-token-role", labels=LABELS)

    await (await lab.start(hub, ONLY)).stop()
    assert await existing(hub) == []
    assert await hub.get("Role", "no-addon/logs-token-role")  # a restore may be under way

    await lab.start(hub, ONLY, "--restore-window=0.01")
    await hub.until_gone("Role", "no-addon/logs-token-role")


async def test_a_lagging_watch_of_addons_deletes_nothing(hub, lab):
    await add_cluster(hub, "c1")
    operator = await lab.start(hub, ONLY, "--restore-window=0.001")

    with operator.proxy.delaying_watches("WATCH .*managedclusteraddons"):
        await add_addon(hub, ADDON)
        account = await hub.create("ServiceAccount", ACCOUNT, labels=LABELS)
        await eventually(lambda: operator.proxy.seen("GET .*/managedclusteraddons/logs"))

    ready = token_condition(await until_token_ready(hub, ADDON))
    assert account["metadata"]["uid"] in ready["message"]


async def test_a_failed_confirmation_deletes_nothing(hub, lab):
    operator = await converged(hub, lab)
    fault = operator.proxy.fail("GET .*/managedclusteraddons/logs", 404, text="no such route")

    await hub.delete(MCA, ADDON)
    await eventually(lambda: fault.hits and operator.metric("workqueue_retries_total"))

    assert len(await existing(hub)) == 3
    fault.end()
    await hub.until_gone("ServiceAccount", ACCOUNT)
