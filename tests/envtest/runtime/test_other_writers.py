"""Webhooks, quotas and loops: what is accepted, what is waited for, and what is held."""

import base64
import ssl
import time
from dataclasses import replace

import orjson
import pytest
from aiohttp import web

from ocm_async.apis.addon import GROUP
from ocm_async.apis.base.record import Key
from ocm_async.apis.core import ConfigMap, to_base64
from ocm_async.kube.errors import Forbidden
from ocm_async.runtime import Edit, Present
from ocm_async.runtime.loop.workers import WRITE_BURST, WRITES_PER_SECOND
from ocm_async.sandbox.processes import free_port
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.copier import (
    COPIES,
    ORIGINALS,
    add_original,
    copier,
    edit_original,
    until_copied,
)

COPY = "default/a-copy"


async def exact_copy(ctx):
    """Unlike the usual copier, it wants no label but its own, and takes over `immutable`."""
    if original := ctx.cached(ORIGINALS).get(ctx.key):
        content = {"labels": {"role": "copy"}, "data": original.data}
        content["immutable"] = "frozen" in original.data
        wanted = ConfigMap(namespace=original.namespace, name=f"{original.name}-copy", **content)
        await ctx.converge(Present(COPIES, wanted, "test", lambda it, _: replace(it, **content)))


@pytest.fixture
def webhook(hub, lab):
    """Starts a real mutating webhook that applies a JSON patch to every copy."""

    async def start(*operations):
        async def mutate(request):
            uid = (await request.json())["request"]["uid"]
            patch = base64.b64encode(orjson.dumps(operations)).decode()
            response = {"uid": uid, "allowed": True, "patchType": "JSONPatch", "patch": patch}
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
            return web.json_response(review | {"response": response})

        application, port = web.Application(), free_port()
        application.router.add_post("/", mutate)
        await (runner := web.AppRunner(application, shutdown_timeout=0.01)).setup()
        lab.stack.push_async_callback(runner.cleanup)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(hub.plane.certificate, hub.plane.key)
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context).start()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
        hook = {
            "name": "policy.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "objectSelector": {"matchLabels": {"role": "copy"}},
            "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{port}/",
                "caBundle": to_base64(hub.plane.authority.file.read_bytes()),
            },
        }
        await hub.create("MutatingWebhookConfiguration", "policy", webhooks=[hook])

        async def in_force():
            body = {"metadata": {"name": "probe", "labels": {"role": "copy"}}, "data": {"v": "1"}}
            path = "/api/v1/namespaces/default/configmaps"
            return b"policy" in orjson.dumps(await hub.client.post(path, body, dry_run=True))

        await eventually(in_force)

    return start


async def wake(hub, operator, times):
    for number in range(times):
        await hub.annotate("ConfigMap", "default/a", {"woken": str(number)})
        await operator.idle()


async def test_what_a_webhook_adds_is_accepted_and_what_a_client_adds_is_not(hub, lab, webhook):
    await webhook(
        {"op": "add", "path": "/metadata/labels/policy", "value": "checked"},
        {"op": "add", "path": "/data/added", "value": "by policy"},
    )
    await add_original(hub)
    operator = await lab.start(hub, controllers=[copier(reconcile=exact_copy)])

    await wake(hub, operator, 7)
    assert [it.verb for it in operator.proxy.writes()] == ["POST"]

    await hub.label("ConfigMap", COPY, {"stray": "true"})
    await operator.idle()
    assert operator.proxy.writes()[-1].body["metadata"]["labels"] == {"stray": None}
    await edit_original(hub, v="2")
    await until_copied(hub, v="2", added="by policy")
    await wake(hub, operator, 2)
    assert len(operator.proxy.writes()) == 3


async def test_a_value_that_a_webhook_alters_ends_as_a_fight(hub, lab, webhook):
    await webhook({"op": "replace", "path": "/data/v", "value": "by policy"})
    await add_original(hub)
    operator = await lab.start(hub, controllers=[copier()])

    await wake(hub, operator, 7)

    assert len(operator.proxy.seen("PATCH .*/configmaps")) == 5
    assert operator.metric("ocm_async_write_fights_total") >= 1


async def test_many_quick_changes_for_new_reasons_are_no_fight(hub, lab):
    await add_original(hub)
    operator = await lab.start(hub, "--fight-threshold=2", controllers=[copier()])

    for number in range(20):
        await edit_original(hub, v=str(number % 2))
        await until_copied(hub, v=str(number % 2))

    assert operator.metric("ocm_async_write_fights_total") == 0


async def test_a_controller_that_never_settles_is_slowed_down(hub, lab, logs):
    async def count_up(ctx):
        copy = ctx.cached(COPIES).get(Key("default", "a-copy"))
        data = {"v": str(int(copy.data["v"]) + 1)}
        await ctx.converge(Edit(COPIES, copy, lambda it: replace(it, data=data), "test"))

    await hub.create("ConfigMap", COPY, labels={"role": "copy"}, data={"v": "0"})

    started = time.monotonic()
    operator = await lab.start(hub, controllers=[copier(reconcile=count_up)], wait=False)

    await eventually(lambda: len(operator.proxy.writes()) >= WRITE_BURST + 3)
    allowed = WRITE_BURST + (time.monotonic() - started) * WRITES_PER_SECOND
    assert len(operator.proxy.writes()) <= allowed
    await eventually(lambda: any("writing too often" in it["event"] for it in logs))


async def test_a_namespace_that_is_made_again_and_again_gets_its_copy_each_time(hub, lab):
    name = "open-cluster-management-image-pull-credentials"
    await hub.create("Secret", f"open-cluster-management/{name}", data={"k": "dg=="})
    flags = "--controllers=addon-pull-secret", "--source-namespace=open-cluster-management"
    operator = await lab.start(hub, *flags)

    for _ in range(7):
        await hub.create("Namespace", "again", labels={f"{GROUP}/namespace": "true"})
        await operator.idle()
        assert await hub.get("Secret", f"again/{name}")
        await hub.delete("Namespace", "again")
        await operator.idle()
        await hub.delete("Secret", f"again/{name}")
        finished = await hub.get("Namespace", "again") | {"spec": {}}
        await hub.client.put("/api/v1/namespaces/again/finalize", finished)
        await hub.until_gone("Namespace", "again")

    assert operator.metric("ocm_async_write_fights_total") == 0


async def test_an_immutable_object_is_replaced_under_a_full_quota_but_not_an_overdrawn_one(
    hub, lab, logs
):
    await add_original(hub, v="1", frozen="true")
    operator = await lab.start(hub, controllers=[copier(reconcile=exact_copy)])
    await hub.annotate("ConfigMap", COPY, {"theirs": "kept"})
    await hub.create("ResourceQuota", "default/q", spec={"hard": {"configmaps": "1"}})

    async def refused(text):
        try:
            path = "/api/v1/namespaces/default/configmaps"
            await hub.client.post(path, {"metadata": {"name": "probe"}}, dry_run=True)
        except Forbidden as error:
            return text in str(error)
        return False

    async with hub.plane.controller_manager(quotas=True):
        await eventually(lambda: refused("used: configmaps=2, limited: configmaps=1"))
        await edit_original(hub, v="2")
        await eventually(lambda: any("exceeded quota" in it.get("error", "") for it in logs))
        assert operator.proxy.seen("DELETE") == []

        await hub.patch("ResourceQuota", "default/q", {"spec": {"hard": {"configmaps": "2"}}})

        copy = await until_copied(hub, v="2")
    assert copy["metadata"]["annotations"] == {"theirs": "kept"}
