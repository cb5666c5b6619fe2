"""A hub with template add-ons. The tests play the rollout, and write configReferences."""

from ocm_async.apis.addon import GROUP
from ocm_async.apis.rbac import RBAC
from ocm_async.apis.spec_hash import spec_hash
from ocm_async.runtime import Right
from ocm_async.sandbox import fleet
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.access import allow

ACCOUNT = "open-cluster-management-hub/addon-manager-controller-sa"
ONLY = "--controllers=addon-registration,addon-csr"
MCA = "ManagedClusterAddOn"
BINDING = "open-cluster-management:logs:clusterrole:agent"
FLEET_GROUP = "system:open-cluster-management:addon:logs"
LABELS = {
    "open-cluster-management.io/addon-name": "logs",
    "open-cluster-management.io/addon-template-name": "",
}


def group_of(cluster):
    return f"system:open-cluster-management:cluster:{cluster}:addon:logs"


def user_of(cluster):
    return f"{group_of(cluster)}:agent:logs-agent"


def token_user_of(cluster):
    return f"system:serviceaccount:{cluster}:logs-agent"


def own(role):
    return {"type": "CurrentCluster", "currentCluster": {"clusterRoleName": role}}


def shared(namespace, role):
    role_ref = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return {
        "type": "SingleNamespace",
        "singleNamespace": {"namespace": namespace, "roleRef": role_ref},
    }


def client(*permissions):
    return {"type": "KubeClient", "kubeClient": {"hubPermissions": list(permissions)}}


def signer(name, authority, **more):
    signing = {"signerName": name, "signingCA": {"name": authority}}
    return {"type": "CustomSigner", "customSigner": signing | more}


def subjects(binding):
    return [subject["name"] for subject in binding.get("subjects", ())]


def applied(addon):
    return condition(addon, "RegistrationApplied")


async def add_role(hub, name, resource="configmaps"):
    """The manager's account may read ConfigMaps, and so may bind such a role without a grant."""
    rules = [{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]
    await hub.create("ClusterRole", name, rules=rules)


async def let_manager_read(hub, resource, namespace=""):
    await allow(hub, ACCOUNT, [Right("", resource, "", "get", namespace)], namespace)


async def add_template(hub, name, *registrations, addon="logs", manifests=()):
    agent = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "agent", "namespace": "logging"},
    }
    spec = {
        "addonName": addon,
        "agentSpec": {"workload": {"manifests": [agent, *manifests]}},
        "registration": list(registrations),
    }
    return await hub.create("AddOnTemplate", name, spec=spec)


def reference(config, v1alpha1):
    metadata = config["metadata"]
    named = {key: metadata[key] for key in ("namespace", "name") if key in metadata}
    desired = named | {"specHash": spec_hash(config)}
    entry = {"group": GROUP, "resource": f"{config['kind'].lower()}s", "desiredConfig": desired}
    return entry | named if v1alpha1 else entry


async def admit(hub, cluster, *configs):
    old = (await hub.resource(MCA)).version == "v1alpha1"
    references = [reference(config, old) for config in configs]
    await hub.patch_status(MCA, f"{cluster}/logs", {"configReferences": references})


async def install(hub, cluster, *configs, driver=None):
    await fleet.add_cluster(hub, cluster)
    await fleet.add_addon(hub, f"{cluster}/logs", driver)
    if configs:
        await admit(hub, cluster, *configs)


async def until_applied(hub, cluster, status="True"):
    return await hub.until(MCA, f"{cluster}/logs", lambda it: applied(it)["status"] == status)


async def until_subjects(hub, ref, names):
    return await hub.until("RoleBinding", ref, lambda binding: subjects(binding) == names)


async def until_roles(hub, namespace, wanted):
    """`wanted` maps the name of each binding to that of its role."""

    async def holds():
        found = await hub.all("RoleBinding", namespace, LABELS)
        return {it["metadata"]["name"]: it["roleRef"]["name"] for it in found} == wanted

    await eventually(holds, f"the bindings in {namespace} to be {wanted}")


async def agent_may_read(hub, cluster, namespace):
    """With all that its certificate says of it."""
    review = {
        "user": user_of(cluster),
        "groups": [group_of(cluster), FLEET_GROUP, "system:authenticated"],
        "resourceAttributes": {"resource": "configmaps", "verb": "get", "namespace": namespace},
    }
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return (await hub.client.post(path, {"spec": review}))["status"]["allowed"]
