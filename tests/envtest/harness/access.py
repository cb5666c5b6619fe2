"""ServiceAccounts that hold only the rights that were declared. cluster-admin would hide gaps."""

import uuid
from collections import defaultdict

from ocm_async.runtime.process.settings import DEFAULT_NAMESPACE
from ocm_async.runtime.rights import as_rules
from ocm_async.sandbox.waiting import eventually


async def grant(cluster, rights):
    """Make a ServiceAccount with exactly these rights, and return its token once they apply."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    await cluster.create("ServiceAccount", f"{DEFAULT_NAMESPACE}/{name}")
    by_namespace = defaultdict(list)
    for right in rights:
        by_namespace[right.namespace].append(right)
    for namespace, held in by_namespace.items():
        kind, ref = ("Role", f"{namespace}/{name}") if namespace else ("ClusterRole", name)
        if namespace:
            await cluster.ensure_namespace(namespace)
        await cluster.create(kind, ref, rules=as_rules(held))
        await cluster.create(
            f"{kind}Binding",
            ref,
            roleRef={"kind": kind, "name": name},
            subjects=[{"kind": "ServiceAccount", "namespace": DEFAULT_NAMESPACE, "name": name}],
        )
        await until_allowed(cluster, f"{DEFAULT_NAMESPACE}/{name}", held[0])
    return await cluster.token_for(f"{DEFAULT_NAMESPACE}/{name}")


async def until_allowed(cluster, account, right):
    """The authoriser learns of new bindings through a watch of its own."""
    review = {
        "user": f"system:serviceaccount:{account.replace('/', ':')}",
        "resourceAttributes": right.attributes(),
    }

    async def allowed():
        reply = await cluster.client.post(
            "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": review}
        )
        return reply["status"]["allowed"]

    await eventually(allowed, f"{account} to be allowed to {right}")
