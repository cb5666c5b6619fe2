"""The account that we act as to bind roles and to read signing CAs, and the rights that it holds.

Kubernetes lets an account bind only roles whose every right it holds. Add-ons grant their hub
roles, and their CA's Secret, to the account of OCM's manager by name. Acting under that name keeps
those grants working, and lets a template ask for no more than it could before.
"""

from ocm_async.apis import addon, certificates, cluster
from ocm_async.apis.core import ServiceAccount
from ocm_async.apis.rbac import RBAC, RoleBinding
from ocm_async.runtime import Right, may

_READ = "get list watch"
_WRITE = f"{_READ} create update delete"

# What OCM gives that account for as long as its own manager is switched on. An add-on's role may
# rest on any of it without a grant of its own.
_BASE_RULES = (
    ("", "configmaps events", f"{_WRITE} deletecollection patch"),
    ("", "pods", "get"),
    ("", "serviceaccounts", _WRITE),
    ("", "serviceaccounts/token", "create subscribe"),
    ("apps", "replicasets", "get"),
    ("authorization.k8s.io", "subjectaccessreviews", "get create"),
    ("coordination.k8s.io", "leases", f"{_READ} create update patch"),
    (addon.GROUP, "addontemplates addondeploymentconfigs", _READ),
    (addon.GROUP, "clustermanagementaddons", f"{_READ} patch"),
    (addon.GROUP, "managedclusteraddons", _WRITE),
    (addon.GROUP, "clustermanagementaddons/finalizers managedclusteraddons/finalizers", "update"),
    (addon.GROUP, "clustermanagementaddons/status managedclusteraddons/status", "update patch"),
    (certificates.GROUP, "certificatesigningrequests", f"{_READ} create"),
    (certificates.GROUP, "certificatesigningrequests/approval", "update"),
    (certificates.GROUP, "certificatesigningrequests/status", "update"),
    (certificates.GROUP, "signers", "approve sign"),
    (cluster.GROUP, "managedclusters placements placementdecisions", _READ),
    (RBAC, "roles rolebindings", _WRITE),
    ("work.open-cluster-management.io", "manifestworks", f"{_WRITE} patch"),
)
_WORK_EXECUTOR = "system:serviceaccount::klusterlet-work-sa"


def right_to_impersonate(account: str) -> list[Right]:
    namespace, name = account.split("/")
    return may(ServiceAccount, "impersonate", name=name, namespace=namespace)


def rights_to_bind(account: str) -> list[Right]:
    needed = may(RoleBinding, "get", "create", "update", "delete", account=account)
    base = [
        (group, resource, "", verb)
        for group, resources, verbs in _BASE_RULES
        for resource in resources.split()
        for verb in verbs.split()
    ]
    base.append(("work.open-cluster-management.io", "manifestworks", _WORK_EXECUTOR, "execute-as"))
    rest = [it for it in base if Right(*it, account=account) not in needed]
    return [*needed, *(Right(*it, optional=True, account=account) for it in rest)]
