"""A Klusterlet goes from degraded to available, and a hub gets its webhook certificates.

The sandbox runs no pods, so the scene plays the agents' part. The cluster joins itself.
"""

import base64

from cryptography import x509

from ocm_async.apis.core import to_base64
from ocm_async.kube.resource import Json
from ocm_async.sandbox.admin import Admin, condition
from ocm_async.sandbox.stage import Stage

AGENT_NAMESPACE = "open-cluster-management-agent"
HUB_NAMESPACE = "open-cluster-management-hub"


async def play(stage: Stage) -> None:
    await _klusterlet(stage)
    await _certificates(stage)


async def add_deployment(cluster: Admin, ref: str, available: int, replicas: int = 1) -> None:
    labels = {"app": ref.partition("/")[2]}
    pod = {"containers": [{"name": "main", "image": "never-pulled"}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    await cluster.create("Deployment", ref, spec=spec)
    await set_available(cluster, ref, available)


async def set_available(cluster: Admin, ref: str, count: int) -> None:
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), count)
    await cluster.patch_status("Deployment", ref, counts)


async def _klusterlet(stage: Stage) -> None:
    hub = stage.hub
    stage.heading("Klusterlet health")
    await hub.ensure_namespace(AGENT_NAMESPACE)
    credentials = {"kubeconfig": to_base64(hub.plane.kubeconfig_text(hub.plane.token).encode())}
    await hub.create("Secret", f"{AGENT_NAMESPACE}/bootstrap-hub-kubeconfig", data=credentials)
    agents = [f"{AGENT_NAMESPACE}/klusterlet-{role}-agent" for role in ("registration", "work")]
    for ref in agents:
        await add_deployment(hub, ref, available=0)
    with stage.timed("a new Klusterlet says why its cluster has not joined"):
        await hub.create("Klusterlet", "klusterlet", spec={"clusterName": "local-cluster"})
        klusterlet = await _until(hub, Available="False", HubConnectionDegraded="True")
    _show_conditions(stage, klusterlet)

    with stage.timed("its agents' pods come up, and it is available"):
        for ref in agents:
            await set_available(hub, ref, 1)
        await _until(hub, Available="True")
    with stage.timed("it gets credentials, and the hub confirms their rights at two a second"):
        await hub.create("Secret", f"{AGENT_NAMESPACE}/hub-kubeconfig-secret", data=credentials)
        klusterlet = await _until(hub, HubConnectionDegraded="False")
    _show_conditions(stage, klusterlet)


async def _until(hub: Admin, **statuses: str) -> Json:
    def holds(body: Json) -> bool:
        return all(condition(body, name)["status"] == it for name, it in statuses.items())

    return await hub.until("Klusterlet", "klusterlet", holds)


def _show_conditions(stage: Stage, owner: Json) -> None:
    conditions = sorted(owner["status"]["conditions"], key=lambda each: each["type"])
    rows = [[each["type"], each["status"], each["reason"]] for each in conditions]
    stage.table(["CONDITION", "STATUS", "REASON"], rows)


async def _certificates(stage: Stage) -> None:
    hub = stage.hub
    stage.heading("Webhook certificates")
    await hub.ensure_namespace(HUB_NAMESPACE)
    serving = [f"{webhook}-webhook-serving-cert" for webhook in ("registration", "work", "addon")]
    names = ["signer-secret", *serving]
    with stage.timed(f"a new ClusterManager gets a signer and {len(serving)} serving certificates"):
        await hub.create("ClusterManager", "cluster-manager", spec={})
        secrets = [await hub.until("Secret", f"{HUB_NAMESPACE}/{name}") for name in names]
    _show_certificates(stage, secrets)

    ref = f"{HUB_NAMESPACE}/{serving[1]}"
    with stage.timed(f"someone wipes the key of {serving[1]}, and it is issued again"):
        await hub.patch("Secret", ref, {"data": {"tls.key": ""}})
        secret = await hub.until("Secret", ref, lambda it: it["data"]["tls.key"])
    _show_certificates(stage, [secret])


def _show_certificates(stage: Stage, secrets: list[Json]) -> None:
    def row(secret: Json) -> list[str]:
        certificate = x509.load_pem_x509_certificate(base64.b64decode(secret["data"]["tls.crt"]))
        serial, expiry = certificate.serial_number, certificate.not_valid_after_utc
        return [secret["metadata"]["name"], f"{serial:016x}", f"{expiry:%Y-%m-%d}"]

    stage.table(["SECRET", "SERIAL", "EXPIRES"], map(row, secrets))
