"""Play a scheduler that makes decision groups, and the author of an add-on with configs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ocm_async.apis.addon import GROUP
from ocm_async.apis.addon_configs import NO_DEFAULT
from ocm_async.apis.cluster import GROUP_INDEX_LABEL, GROUP_NAME_LABEL, PLACEMENT_LABEL
from ocm_async.apis.rbac import RBAC
from ocm_async.kube.resource import Json
from ocm_async.sandbox.admin import Admin

CMA = "ClusterManagementAddOn"
_MANAGER = {"namespace": "open-cluster-management-hub", "name": "addon-manager-controller-sa"}


def config(resource: str, ref: str = "", group: str = GROUP) -> Json:
    """With no `ref`, it is a kind that has no default."""
    namespace, _, name = ref.rpartition("/")
    named = {"name": name or NO_DEFAULT} | ({"namespace": namespace} if namespace else {})
    return {"group": group, "resource": resource} | named


def placed(placement: str, *configs: Json, kind: str = "All", **options: Any) -> Json:
    """An entry of an install strategy. `options` are those of its kind of rollout."""
    namespace, name = placement.split("/")
    strategy = {"type": kind, kind[0].lower() + kind[1:]: options}
    return {"namespace": namespace, "name": name, "configs": configs, "rolloutStrategy": strategy}


async def define(
    hub: Admin, name: str, defaults: Sequence[Json], *placements: Json, **metadata: Any
) -> Json:
    """Create the CMA or set its spec, in the shape of the hub's API version."""
    strategy = {"type": "Placements" if placements else "Manual", "placements": placements}
    spec: Json = {"installStrategy": strategy, "defaultConfigs": defaults}
    if (await hub.resource(CMA)).version == "v1alpha1":
        spec["supportedConfigs"] = [_supported(each) for each in spec.pop("defaultConfigs")]
    if await hub.get(CMA, name):
        return await hub.patch(CMA, name, {"spec": spec, "metadata": metadata})
    return await hub.create(CMA, name, spec=spec, **metadata)


async def schedule(
    hub: Admin, placement: str, groups: Mapping[str, Sequence[str]], **spec: Any
) -> None:
    """Make the Placement if need be, with one decision for each named group, in their order."""
    if await hub.get("Placement", placement) is None:
        await hub.create("Placement", placement, spec=spec)
    for index, (name, clusters) in enumerate(groups.items()):
        ref = f"{placement}-decision-{index + 1}"
        labels = {PLACEMENT_LABEL: placement.partition("/")[2]}
        labels |= {GROUP_INDEX_LABEL: str(index), GROUP_NAME_LABEL: name}
        if await hub.get("PlacementDecision", ref) is None:
            await hub.create("PlacementDecision", ref, labels=labels)
        decisions = [{"clusterName": cluster, "reason": ""} for cluster in clusters]
        await hub.patch_status("PlacementDecision", ref, {"decisions": decisions})


def template(addon: str, image: str, hub_role: str) -> Json:
    """The spec of an AddOnTemplate: an agent with its account, and a role on the hub."""
    metadata, labels = {"name": addon, "namespace": f"{addon}-agent"}, {"app": addon}
    container = {"name": "agent", "image": image, "args": ["--cluster={{CLUSTER_NAME}}"]}
    pod = {"serviceAccountName": addon, "containers": [container]}
    deployment = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    manifests = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
    ]
    permission = {"type": "CurrentCluster", "currentCluster": {"clusterRoleName": hub_role}}
    return {
        "addonName": addon,
        "agentSpec": {"workload": {"manifests": manifests}},
        "registration": [{"type": "KubeClient", "kubeClient": {"hubPermissions": [permission]}}],
    }


async def add_hub_role(hub: Admin, name: str) -> None:
    """A ClusterRole for agents. As add-ons do, grant it to the manager, which may then bind it."""
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    await hub.create("ClusterRole", name, rules=rules)
    # The overlay gives the manager this right. The sandbox has no overlay.
    binds = {"apiGroups": [RBAC], "resources": ["rolebindings"], "verbs": ["*"]}
    await hub.create("ClusterRole", f"{name}-manager", rules=[*rules, binds])
    await hub.create(
        "ClusterRoleBinding",
        f"{name}-manager",
        roleRef={"kind": "ClusterRole", "name": f"{name}-manager"},
        subjects=[{"kind": "ServiceAccount", **_MANAGER}],
    )


def progression(cma: Json, index: int = 0) -> Json:
    """The condition Progressing of one placement."""
    conditions = cma["status"]["installProgressions"][index]["conditions"]
    found: Json = {each["type"]: each for each in conditions}["Progressing"]
    return found


def _supported(default: Json) -> Json:
    kind = {key: default[key] for key in ("group", "resource")}
    named = {key: value for key, value in default.items() if key not in kind}
    return kind if default["name"] == NO_DEFAULT else kind | {"defaultConfig": named}
