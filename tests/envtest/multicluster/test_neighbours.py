"""Webhooks, GitOps tools and Kubernetes itself also write to copies and children."""

import base64
import ssl

import orjson
import pytest
from aiohttp import web

from ocm_async.apis.core import to_base64
from ocm_async.apis.multicluster import GROUP
from ocm_async.sandbox.binaries import find_binary
from ocm_async.sandbox.processes import Process, free_port
from ocm_async.sandbox.waiting import eventually
from tests.envtest.multicluster.wrappers import (
    COPY,
    MANAGED,
    MCCM,
    MCS,
    REF,
    SECRETS,
    b64,
    edit,
    place,
    placement,
    until_state,
    until_value,
)

OK = "Succeeded"
ACCOUNT = "kubernetes.io/service-account"
BOOKKEEPING = {
    "app.kubernetes.io/instance": "shop",
    "app.kubernetes.io/managed-by": "Helm",
    "applyset.kubernetes.io/part-of": "applyset-1",
    "argocd.argoproj.io/instance": "shop",
    "helm.sh/chart": "shop-1.0.0",
    "helm.toolkit.fluxcd.io/name": "shop",
    "kustomize.toolkit.fluxcd.io/name": "shop",
}


async def start_webhook(lab, cluster, *operations):
    """A real mutating webhook that applies a JSON patch to every copy."""

    async def mutate(request):
        uid = (await request.json())["request"]["uid"]
        patch = to_base64(orjson.dumps(operations))
        response = {"uid": uid, "allowed": True, "patchType": "JSONPatch", "patch": patch}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response(review | {"response": response})

    application, port, plane = web.Application(), free_port(), cluster.plane
    application.router.add_post("/", mutate)
    await (runner := web.AppRunner(application, shutdown_timeout=0.01)).setup()
    lab.stack.push_async_callback(runner.cleanup)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(plane.certificate, plane.key)
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context).start()
    rule = {"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["multiclusterconfigmaps"]}
    hook = {
        "name": "policy.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "objectSelector": {"matchLabels": COPY},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
        "clientConfig": {
            "url": f"https://127.0.0.1:{port}/",
            "caBundle": to_base64(plane.authority.file.read_bytes()),
        },
    }
    await cluster.create("MutatingWebhookConfiguration", "policy", webhooks=[hook])
    resource = await cluster.resource(MCCM)
    probe = {
        "apiVersion": resource.api_version,
        "kind": MCCM,
        "metadata": {"name": "probe", "labels": COPY},
        "spec": placement("east") | {"template": {"data": {"k": "v"}}},
    }

    async def in_force():
        reply = await cluster.client.post(resource.collection("default"), probe, dry_run=True)
        return "policy" in reply["metadata"]["labels"]

    await eventually(in_force)


async def test_what_a_webhook_adds_to_a_copy_is_accepted(hub, second, east, lab):
    await start_webhook(
        lab,
        second,
        {"op": "add", "path": "/metadata/labels/policy", "value": "checked"},
        {"op": "add", "path": "/spec/template/metadata", "value": {"labels": {"policy": "set"}}},
    )
    await east.start()
    await place(hub, "east")
    await until_state(hub, OK)

    async def writes_when_woken():
        await east.operator.idle()
        east.operator.proxy.requests.clear()
        east.link.requests.clear()
        for number in range(7):
            await second.label("Namespace", "shop", {"woken": str(number)})
            await east.operator.idle()
        return east.operator.proxy.writes() + east.writes()

    assert await writes_when_woken() == []

    await east.operator.stop()
    await east.start()
    await edit(hub, data={"k": "v2"})
    child = await until_value(second, "v2")
    assert await writes_when_woken() == []
    assert child["metadata"]["labels"]["policy"] == "set"
    assert (await second.get(MCCM, REF))["metadata"]["labels"]["policy"] == "checked"
    assert (await hub.get(MCCM, REF))["status"]["state"] == OK
    assert east.operator.metric("ocm_async_write_fights_total") == 0


async def test_a_copy_has_no_marks_of_its_originals_manager(hub, second, east):
    own = {"team": "a", "app.kubernetes.io/name": "shop", "not-helm.sh/chart": "x"}
    written = {"labels": BOOKKEEPING, "annotations": {"argocd.argoproj.io/sync-options": "x"}}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    for ref in ("shop/old", "shop/new"):
        template = {"metadata": written, "data": {"k": "v1"}}
        fields = {"ref": ref, "template": template, "labels": own | BOOKKEEPING}
        await place(hub, "east", annotations=applied, **fields)
    await place(second, "east", ref="shop/old", labels=own | BOOKKEEPING | MANAGED | COPY)

    await east.start()

    for ref in ("shop/old", "shop/new"):
        await until_state(hub, OK, ref=ref)
        copy = await second.get(MCCM, ref)
        assert copy["metadata"]["labels"] == own | MANAGED | COPY
        assert "annotations" not in copy["metadata"]
        child = (await second.get("ConfigMap", ref))["metadata"]
        assert child["labels"] == BOOKKEEPING | MANAGED
        assert written["annotations"].items() <= child["annotations"].items()


@pytest.mark.parametrize("reconciler", [SECRETS])
async def test_the_token_that_kubernetes_issues_is_kept(hub, admin_operator, lab):
    plane = hub.plane
    command = [
        await find_binary("kube-controller-manager"),
        f"--kubeconfig={plane.kubeconfig}",
        "--controllers=serviceaccount-token-controller",
        f"--service-account-private-key-file={plane.key}",
        f"--root-ca-file={plane.authority.file}",
        "--leader-elect=false",
        "--secure-port=0",
    ]
    lab.stack.enter_context(Process(command, plane.folder / "tokens.log"))
    await hub.ensure_namespace("shop")
    for name in ("one", "two"):
        await hub.create("ServiceAccount", f"shop/{name}")

    def account(name):
        return {"metadata": {"annotations": {f"{ACCOUNT}.name": name}}}

    def subject(secret):
        claims = base64.b64decode(secret["data"]["token"]).split(b".")[1]
        return orjson.loads(base64.urlsafe_b64decode(claims + b"=="))["sub"].rpartition(":")[2]

    await place(hub, "local", kind=MCS, template={"type": f"{ACCOUNT}-token"} | account("one"))
    issued = await hub.until("Secret", REF, subject)
    await admin_operator.idle()
    assert [it.verb for it in admin_operator.proxy.writes() if "/secrets" in it.path] == ["POST"]

    await edit(hub, MCS, stringData={"note": "added"})
    edited = await hub.until("Secret", REF, lambda it: it["data"]["note"])
    assert edited["data"] == issued["data"] | {"note": b64("added")}

    await edit(hub, MCS, **account("two"))
    await hub.until("Secret", REF, lambda it: subject(it) == "two")
    await until_state(hub, OK, kind=MCS)
    assert admin_operator.metric("ocm_async_write_fights_total") == 0
