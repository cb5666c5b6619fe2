"""Play the parts of OCM that the sandbox does not run: registration, and each cluster's agent."""

from typing import Any

from ocm_async.kube.resource import Json
from ocm_async.sandbox.admin import Admin, condition


async def add_cluster(hub: Admin, name: str, **metadata: Any) -> Json:
    await hub.ensure_namespace(name)
    return await hub.create("ManagedCluster", name, spec={"hubAcceptsClient": True}, **metadata)


async def add_addon(hub: Admin, ref: str, driver: str | None = "token", **metadata: Any) -> Json:
    addon = await hub.create("ManagedClusterAddOn", ref, spec={}, **metadata)
    return await set_driver(hub, ref, driver) if driver else addon


async def set_driver(hub: Admin, ref: str, driver: str) -> Json:
    """Register the add-on as a hub client, in the shape of the hub's API version."""
    status: Json = {"registrations": [{"type": "kubeClient", "kubeClient": {"driver": driver}}]}
    if (await hub.resource("ManagedClusterAddOn")).version == "v1alpha1":
        signer = {"signerName": "kubernetes.io/kube-apiserver-client"}
        status = {"registrations": [signer], "kubeClientDriver": driver}
    return await hub.patch_status("ManagedClusterAddOn", ref, status)


def token_condition(addon: Json) -> Json:
    return condition(addon, "TokenInfrastructureReady")


async def until_token_ready(hub: Admin, ref: str) -> Json:
    return await hub.until(
        "ManagedClusterAddOn", ref, lambda addon: token_condition(addon)["status"] == "True"
    )
