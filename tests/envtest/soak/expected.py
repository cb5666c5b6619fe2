"""What must follow from a fleet's wishes. It shares no code with the controllers."""

import base64
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.waiting import eventually
from tests.envtest.soak.world import (
    ADDON_NAMESPACES,
    AGENT_NAMESPACE,
    AGENTS,
    COPIED,
    GROUP,
    HERE,
    HUB_AGENT,
    HUB_NAMESPACE,
    SERVING_SECRETS,
)


async def differences(world):
    found = []
    for check in (_tokens, _installs, _copies, _wrappers, _health, _certificates, _strangers):
        async for what, wanted, actual in check(world.hub, world.admin, world.wishes):
            if wanted != actual:
                found.append(f"{what}: wanted {wanted}, found {actual}")
    return found


async def until_as_expected(world, **patience):
    wrong = []

    async def as_expected():
        wrong[:] = await differences(world)
        return not wrong

    await eventually(as_expected, lambda: f"the expected state: {wrong}", **patience)


async def _by_ref(cluster, kind, **labels):
    found = await cluster.all(kind, labels=labels)
    return {f"{it['metadata']['namespace']}/{it['metadata']['name']}": it for it in found}


async def _tokens(hub, admin, wishes):
    users = sorted(ref for ref, driver in wishes.drivers.items() if driver == "token")
    marked = {f"{GROUP}/token-infrastructure": "true"}
    accounts = await _by_ref(hub, "ServiceAccount", **marked)
    yield "accounts", {f"{ref}-agent" for ref in users}, set(accounts)
    roles = await _by_ref(hub, "Role", **marked)
    wanted = {f"{ref}-token-role": [f"{ref.partition('/')[2]}-agent"] for ref in users}
    yield "roles", wanted, {ref: it["rules"][0]["resourceNames"] for ref, it in roles.items()}
    yield "bindings", set(wanted), set(await _by_ref(hub, "RoleBinding", **marked))
    for ref, addon in (await _by_ref(hub, "ManagedClusterAddOn")).items():
        uid = accounts.get(f"{ref}-agent", {}).get("metadata", {}).get("uid")
        message = f"ServiceAccount {ref}-agent (UID: {uid}) is ready" if ref in users else None
        yield ref, message, condition(addon, "TokenInfrastructureReady").get("message")


async def _installs(hub, admin, wishes):
    owner = (await hub.get("ClusterManagementAddOn", "policy"))["metadata"]["uid"]
    found = {
        metadata["namespace"]: (
            metadata.get("annotations", {}).get(f"{GROUP}/tier"),
            [it["uid"] for it in metadata.get("ownerReferences", ())],
        )
        for addon in await hub.all("ManagedClusterAddOn")
        if (metadata := addon["metadata"])["name"] == "policy"
    }
    yield "policy", {it: (wishes.tiers.get(it), [owner]) for it in wishes.placed}, found


async def _copies(hub, admin, wishes):
    for kind, name in COPIED.items():
        for namespace in ADDON_NAMESPACES:
            copy = await hub.get(kind, f"{namespace}/{name}")
            yield f"{namespace}/{name}", wishes.sources.get(kind), copy and copy["data"]


async def _wrappers(hub, admin, wishes):
    for (kind, name), (data, clusters) in wishes.wrapped.items():
        ref, wanted = f"default/{name}", data if HERE in clusters else None
        child, copy = await hub.get(kind, ref), await hub.get(f"MultiCluster{kind}", ref)
        yield f"{kind} {ref}", wanted, child and child["data"]
        yield f"copy of {kind} {ref}", bool(wanted), bool(copy)
        if wanted:
            status = (await admin.get(f"MultiCluster{kind}", ref)).get("status", {})
            states = [it["state"] for it in status.get("clusters", ()) if it["name"] == HERE]
            yield f"report on {kind} {ref}", ["Succeeded"], states


async def _health(hub, admin, wishes):
    klusterlet = await hub.get("Klusterlet", "klusterlet")
    manager = await hub.get("ClusterManager", "cluster-manager")
    up = all(wishes.available[f"{AGENT_NAMESPACE}/{name}"] for name in AGENTS)
    for owner, name, wanted in (
        (klusterlet, "Available", up),
        (klusterlet, "HubConnectionDegraded", True),  # it has no kubeconfig
        (manager, "HubPlacementDegraded", not wishes.available[HUB_AGENT]),
    ):
        yield name, str(wanted), condition(owner, name).get("status")


async def _certificates(hub, admin, wishes):
    bundle = await hub.get("ConfigMap", f"{HUB_NAMESPACE}/ca-bundle-configmap")
    for name in SERVING_SECRETS:
        secret = await hub.get("Secret", f"{HUB_NAMESPACE}/{name}")
        yield f"{name} is trusted", True, bool(bundle and secret) and _trusts(bundle, secret)


def _trusts(bundle, secret):
    served = x509.load_pem_x509_certificates(base64.b64decode(secret["data"]["tls.crt"]))[0]
    for signer in x509.load_pem_x509_certificates(bundle["data"]["ca-bundle.crt"].encode()):
        with suppress(ValueError, InvalidSignature):
            served.verify_directly_issued_by(signer)
            return True
    return False


async def _strangers(hub, admin, wishes):
    for (kind, ref), version in wishes.strangers.items():
        found = await hub.get(kind, ref)
        yield f"stranger {kind} {ref}", version, found and found["metadata"]["resourceVersion"]
