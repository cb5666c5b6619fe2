import asyncio
import gc
import itertools
from dataclasses import replace

import pytest

from ocm_async.apis.base.record import PAUSED, Key
from ocm_async.apis.core import Namespace, Secret, to_base64
from ocm_async.apis.rbac import RBAC, BindingSubject, RoleBinding
from ocm_async.runtime import Controller, Edit, Ref, Subject
from ocm_async.runtime.cache.history import _SILENCES_CHECKED
from ocm_async.runtime.intents import Present, Terminal
from ocm_async.runtime.rights import may
from ocm_async.runtime.source import Source
from ocm_async.runtime.watches import Watch, no_keys
from ocm_async.runtime.write.events import BURST
from ocm_async.sandbox import fleet
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.copier import (
    ORIGINALS,
    add_original,
    copier,
    edit_original,
    until_copied,
)

COPY = "default/a-copy"


@pytest.fixture
async def operator(hub, lab):
    await add_original(hub)
    operator = await lab.start(hub, controllers=[copier()])
    operator.proxy.requests.clear()
    return operator


async def until_event(hub, reason):
    async def found():
        return [event for event in await hub.all("Event") if event["reason"] == reason]

    return await eventually(found, f"a {reason} Event")


async def test_resyncs_write_nothing(hub, lab):
    await fleet.add_cluster(hub, "c1")
    await fleet.add_addon(hub, "c1/logs")
    operator = await lab.start(hub, "--resync-period=0.05")
    converged = await hub.get("ManagedClusterAddOn", "c1/logs")
    operator.proxy.requests.clear()

    await eventually(
        lambda: operator.metric("controller_runtime_reconcile_total", controller="addon-token") > 10
    )

    assert operator.proxy.writes() == []
    assert await hub.get("ManagedClusterAddOn", "c1/logs") == converged


async def test_our_own_writes_are_read_back_while_the_watch_lags(hub, lab):
    await fleet.add_cluster(hub, "c1")
    await fleet.add_addon(hub, "c1/logs")
    proxy = await lab.proxy(hub)

    with proxy.delaying_watches():
        operator = await lab.start(
            hub, "--controllers=addon-token", "--resync-period=0.05", proxy=proxy, wait=False
        )
        await eventually(lambda: operator.metric("controller_runtime_reconcile_total") > 3)

    assert [it.status for it in proxy.writes()] == [201, 201, 201, 200]


async def test_conflicts_are_retried_quietly_until_each_status_lands(hub, lab, logs):
    await fleet.add_cluster(hub, "c1")
    refs = [f"c1/addon-{number}" for number in range(10)]
    for ref in refs:
        await fleet.add_addon(hub, ref)
    proxy = await lab.proxy(hub)
    proxy.fail("PATCH .*/status", 409, times=20)

    await lab.start(hub, "--controllers=addon-token", proxy=proxy)

    for ref in refs:
        await fleet.until_token_ready(hub, ref)
    assert [it for it in logs if it["level"] == "error"] == []


async def test_a_write_whose_reply_is_lost_is_safe_to_repeat(hub, operator):
    lost = [
        operator.proxy.lose_reply(f"{verb} .*/configmaps", times=1) for verb in ("POST", "DELETE")
    ]

    with operator.proxy.delaying_watches(when=lambda seen: "copy" in seen.query["labelSelector"]):
        await add_original(hub, "b")
        await hub.delete("ConfigMap", "default/a")
        await eventually(lambda: {404, 409} <= {it.status for it in operator.proxy.writes()})
    await operator.idle()

    assert [fault.hits for fault in lost] == [1, 1]
    assert {it["metadata"]["name"] for it in await hub.all("ConfigMap", "default")} == {
        "b",
        "b-copy",
    }


async def test_a_request_that_hangs_is_given_up_and_retried(hub, lab):
    operator = await lab.start(hub, "--request-timeout=1", controllers=[copier()])
    operator.proxy.hang("POST .*/configmaps", times=1)
    await add_original(hub)
    await until_copied(hub)
    assert operator.metric("rest_client_requests_total", code="<error>", method="POST") >= 1


async def test_a_throttled_write_waits_as_told(hub, operator):
    operator.proxy.fail("PATCH", 429, text="<html>", headers={"Retry-After": "1"}, times=1)
    await edit_original(hub, v="2")
    await until_copied(hub, v="2")
    refused, accepted = operator.proxy.writes()
    assert accepted.at - refused.at >= 0.99


async def test_a_terminating_namespace_is_dropped_quietly(hub, lab, logs):
    for namespace in ("n1", "n2", "n3"):
        await hub.create("Namespace", namespace)
        await add_original(hub, namespace=namespace)
    await hub.delete("Namespace", "n2")

    operator = await lab.start(hub, controllers=[copier()])

    assert sorted(it.status for it in operator.proxy.writes()) == [201, 201, 403]
    assert operator.metric("workqueue_retries_total") == 0
    assert [it for it in logs if it["level"] == "error"] == []


async def test_a_live_change_goes_ahead_of_the_backlog(hub, lab):
    for number in range(30):
        await add_original(hub, f"old-{number}")
    proxy = await lab.proxy(hub)
    first = proxy.hang("POST .*/configmaps", times=1)
    operator = await lab.start(hub, "--workers=1", controllers=[copier()], proxy=proxy, wait=False)
    await eventually(lambda: first.hits)

    await add_original(hub, "urgent")
    await eventually(lambda: operator.metric("workqueue_depth") == 30)
    first.end()
    await operator.idle()

    assert [it.body["metadata"]["name"] for it in proxy.writes()].index("urgent-copy") == 1


async def test_nothing_is_kept_of_unrelated_or_deleted_objects(hub, lab):
    def remembered():
        gc.collect()
        keys = (it for it in gc.get_objects() if type(it) is Key)
        return {key for key in keys if key.name.startswith("brief-")}

    async def forgotten():
        # Another key's write replaces the worker's last key, and sweeps the rate limit's old ones.
        await edit_original(hub, v=str(next(edits)))
        await operator.idle()
        return len(remembered()) <= _SILENCES_CHECKED  # the checkpoints for a restore of etcd

    edits = itertools.count(2)
    await add_original(hub)
    operator = await lab.start(hub, "--workers=1", controllers=[copier()])
    for number in range(50):
        await hub.create("ConfigMap", f"default/unrelated-{number}")
        await add_original(hub, f"brief-{number}")
    await operator.idle()
    for number in range(50):
        await hub.delete("ConfigMap", f"default/brief-{number}")
    await operator.idle()

    assert operator.metric("ocm_async_cache_objects") == 2
    await eventually(forgotten, lambda: f"these keys to be forgotten: {remembered()}")


async def test_a_dry_run_logs_and_counts_but_sends_nothing(hub, lab, logs):
    await add_original(hub)

    operator = await lab.start(hub, "--dry-run", controllers=[copier()], elect=True)

    assert operator.proxy.seen("POST|PUT|PATCH|DELETE|.*/leases") == []
    assert [it["object"] for it in logs if it["event"] == "would create"] == [COPY]
    assert operator.metric("ocm_async_changes_total", action="create", result="planned") == 1
    assert operator.metric("ocm_async_held_keys", cause="dry-run") == 1
    assert operator.metric("ocm_async_cache_objects") == 1


@pytest.mark.parametrize(
    ("kind", "ref"),
    [("ManagedClusterAddOn", "c1/logs"), ("ManagedCluster", "c1")],
)
async def test_a_pause_stops_writes_for_that_object_and_is_caught_up(hub, lab, kind, ref):
    for cluster in ("c1", "c2"):
        await fleet.add_cluster(hub, cluster)
        await fleet.add_addon(hub, f"{cluster}/logs")
    operator = await lab.start(hub, "--controllers=addon-token")
    await hub.annotate(kind, ref, {PAUSED: "true"})
    await operator.idle()
    operator.proxy.requests.clear()

    for cluster in ("c1", "c2"):
        await hub.patch("Role", f"{cluster}/logs-token-role", {"rules": []})
    await operator.idle()

    assert [it.path.split("/")[5] for it in operator.proxy.writes()] == ["c2"]
    assert operator.metric("ocm_async_paused_objects") == 1
    assert operator.metric("ocm_async_held_keys", cause="paused") == 1
    await hub.annotate(kind, ref, {PAUSED: None})
    await hub.until("Role", "c1/logs-token-role", lambda role: role["rules"])
    await operator.idle()
    assert operator.metric("ocm_async_held_keys") == 0


async def test_a_pause_that_ends_during_a_reconcile_is_caught_up(hub, lab):
    held, resume = asyncio.Event(), asyncio.Event()

    namespaces = Source(Namespace)

    async def slowly(ctx):
        await copier().reconcile(ctx)
        held.set()
        await resume.wait()

    await add_original(hub)
    await hub.annotate("Namespace", "default", {PAUSED: "true"})
    controller = copier(
        reconcile=slowly,
        subject=lambda key: Subject(
            Ref(ORIGINALS, key), (Ref(namespaces, Key("", key.namespace)),)
        ),
        watches=[*copier().watches, Watch(namespaces, no_keys)],
    )
    operator = await lab.start(hub, controllers=[controller], wait=False)
    await eventually(held.is_set)
    await hub.annotate("Namespace", "default", {PAUSED: None})
    await eventually(lambda: operator.metric("ocm_async_paused_objects") == 0)
    assert operator.proxy.writes() == []
    resume.set()

    await until_copied(hub, v="1")


async def test_a_write_fight_ends_in_backing_off_and_naming_the_other_writer(hub, operator):
    path = f"{await hub.path('ConfigMap', COPY)}?fieldManager=rival"
    for _ in range(8):
        await hub.client.patch(path, {"data": {"v": "theirs"}})
        await operator.idle()

    assert len(operator.proxy.writes()) == 5
    (event,) = await until_event(hub, "WriteFight")
    assert "'rival' keeps undoing our change to ConfigMap default/a-copy" in event["message"]
    assert operator.metric("ocm_async_write_fights_total", kind="ConfigMap", manager="rival") >= 1
    await edit_original(hub, v="another change")
    await until_copied(hub, v="another change")


async def test_a_failure_that_repeats_is_one_event_on_the_primary(hub, operator):
    refused = operator.proxy.fail("PATCH .*/configmaps", 500, message="the disk is full")
    await edit_original(hub, v="2")
    await eventually(lambda: refused.hits >= 3)

    (event,) = await until_event(hub, "ReconcileFailed")
    assert (event["type"], event["message"]) == ("Warning", "the disk is full")
    assert event["involvedObject"]["name"] == "a"
    assert len(operator.proxy.seen(".*/events")) == 1


async def test_deletions_are_told_in_events_at_a_bounded_rate(hub, lab):
    for number in range(2 * BURST):
        await hub.create("ConfigMap", f"default/orphan-{number}-copy", labels={"role": "copy"})

    operator = await lab.start(hub, controllers=[copier()])

    assert "the original is gone" in (await until_event(hub, "Deleted"))[0]["message"]
    assert operator.metric("ocm_async_events_dropped_total") > 0


async def test_a_terminal_failure_is_told_once_and_not_retried(hub, lab, logs):
    async def refuse(ctx):
        raise Terminal("this cannot work")

    await add_original(hub)
    operator = await lab.start(hub, controllers=[copier(reconcile=refuse)])
    await edit_original(hub, v="2")
    await operator.idle()

    assert [it["error"] for it in logs if it["level"] == "error"] == ["this cannot work"]
    assert operator.metric("controller_runtime_terminal_reconcile_errors_total") == 2
    assert operator.metric("workqueue_retries_total") == 0


async def test_a_bug_in_a_reconcile_is_logged_and_retried_and_its_text_stays_out_of_events(
    hub, lab, logs
):
    async def crash_at_first(ctx):
        if ctx.failures == 0:
            raise KeyError("private")

    await add_original(hub)
    operator = await lab.start(hub, controllers=[copier(reconcile=crash_at_first)])

    await eventually(
        lambda: operator.metric("controller_runtime_reconcile_total", result="success")
    )
    assert (await until_event(hub, "ReconcileFailed"))[0]["message"] == "internal error (KeyError)"
    assert isinstance(next(it for it in logs if "exc_info" in it).pop("exc_info"), KeyError)


async def test_a_secret_that_the_server_quotes_reaches_no_log_or_event(hub, lab, logs):
    secrets, value = Source(Secret, name="s"), to_base64(b"hunter2")

    async def make_secret(ctx):
        await ctx.converge(
            Present(secrets, Secret(namespace="default", name="s", data={"k": value}), "test")
        )

    proxy = await lab.proxy(hub)
    proxy.fail("POST .*/secrets", 400, message=f"denied: {value} (hunter2) is too weak")
    await add_original(hub)
    controller = copier(
        reconcile=make_secret, watches=[Watch(secrets, no_keys)], needs=[may(secrets, "create")]
    )
    await lab.start(hub, controllers=[controller], proxy=proxy)

    (event,) = await until_event(hub, "ReconcileFailed")
    assert event["message"] == "denied: (hidden) ((hidden)) is too weak"
    assert "hunter2" not in str(logs)


@pytest.mark.parametrize("put", [False, True], ids=["patch", "put"])
@pytest.mark.parametrize("role", ["missing", "readers"], ids=["other name", "same name"])
async def test_a_binding_whose_role_is_missing_is_not_taken_for_gone(hub, lab, logs, role, put):
    bindings, seen = Source(RoleBinding, name="readers"), []
    await hub.create("RoleBinding", "default/readers", roleRef={"kind": "Role", "name": role})

    async def reconcile(ctx):
        seen.append(binding := ctx.cached(bindings).get(ctx.key))
        subjects = (BindingSubject(kind="User", api_group=RBAC, name="someone"),)
        edit = Edit(bindings, binding, lambda it: replace(it, subjects=subjects), "test", put=put)
        await ctx.converge(edit)

    needs = [may(bindings, "patch", "update")]
    binder = Controller(name="binder", primary=Watch(bindings), reconcile=reconcile, needs=needs)
    await lab.start(hub, controllers=[binder])
    await eventually(lambda: "refers to an object that is missing" in str(logs))
    await hub.create("Role", f"default/{role}", rules=[])

    await hub.until("RoleBinding", "default/readers", lambda it: it["subjects"])
    assert None not in seen
