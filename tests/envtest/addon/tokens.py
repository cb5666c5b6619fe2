"""The token objects of the add-on `logs` on the cluster `c1`, as upstream writes them."""

from ocm_async.sandbox.fleet import (
    add_addon,
    add_cluster,
    until_token_ready,
)

ONLY = "--controllers=addon-token"
MCA, ADDON = "ManagedClusterAddOn", "c1/logs"
ACCOUNT, ROLE = "c1/logs-agent", "c1/logs-token-role"
OBJECTS = [("ServiceAccount", ACCOUNT), ("Role", ROLE), ("RoleBinding", ROLE)]
MARK = "addon.open-cluster-management.io/token-infrastructure"
LABELS = {"addon.open-cluster-management.io/name": "logs", MARK: "true"}
RBAC = "rbac.authorization.k8s.io"
TOKENS = {"apiGroups": [""], "resources": ["serviceaccounts/token"]}
RULES = [
    TOKENS | {"resourceNames": ["logs-agent"], "verbs": ["create"]},
    TOKENS | {"verbs": ["subscribe"]},
]
SUBJECTS = [
    {"kind": "Group", "apiGroup": RBAC, "name": "system:open-cluster-management:c1"},
    {"kind": "Group", "apiGroup": RBAC, "name": "open-cluster-management:c1"},
]
ROLE_REF = {"apiGroup": RBAC, "kind": "Role", "name": "logs-token-role"}


async def converged(hub, lab, *flags):
    await add_cluster(hub, "c1")
    await add_addon(hub, ADDON)
    operator = await lab.start(hub, ONLY, *flags)
    await until_token_ready(hub, ADDON)
    await operator.idle()
    operator.proxy.requests.clear()
    return operator


async def existing(hub):
    return [kind for kind, ref in OBJECTS if await hub.get(kind, ref)]
