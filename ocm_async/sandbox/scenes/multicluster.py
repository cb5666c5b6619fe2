"""A ConfigMap written on the hub reaches a second cluster, and its status comes back."""

from ocm_async.kube.resource import Json
from ocm_async.sandbox.members import join
from ocm_async.sandbox.stage import Stage

WRAPPER, NAMESPACE, EDGE = "MultiClusterConfigMap", "shop", "edge"
REF = f"{NAMESPACE}/settings"


async def play(stage: Stage) -> None:
    hub = stage.hub
    stage.heading("One ConfigMap on several clusters")
    with stage.timed(f"a second cluster, {EDGE}, is up and has joined the hub"):
        edge = await stage.start_cluster(EDGE)
        kubeconfig = edge.plane.folder / "to-hub.kubeconfig"
        kubeconfig.write_text(hub.plane.kubeconfig_text(await join(hub, EDGE, NAMESPACE)))
        await hub.create("Namespace", NAMESPACE)
        await edge.create("Namespace", NAMESPACE, labels={"verrazzano-managed": "true"})
        await stage.start_operator(
            EDGE,
            "--controllers=multicluster",
            f"--cluster-name={EDGE}",
            f"--admin-kubeconfig={kubeconfig}",
        )

    with stage.timed(f"the {WRAPPER} {REF} is placed on both, and both report back"):
        await hub.create(WRAPPER, REF, spec=_placed_on("local", EDGE) | _holding(currency="EUR"))
        await _until_state(stage, "Succeeded")
    await _show(stage)

    with stage.timed(f"it is edited on the hub, and the edit is on {EDGE}"):
        await hub.patch(WRAPPER, REF, {"spec": _holding(currency="JPY")})
        await edge.until("ConfigMap", REF, lambda it: it["data"]["currency"] == "JPY")

    with stage.timed(f"someone changes the ConfigMap on {EDGE}, and it is put right"):
        await edge.patch("ConfigMap", REF, {"data": {"currency": "tampered"}})
        await edge.until("ConfigMap", REF, lambda it: it["data"]["currency"] == "JPY")

    with stage.timed("the hub is taken off the placement, and only its ConfigMap goes"):
        await hub.patch(WRAPPER, REF, {"spec": _placed_on(EDGE)})
        await hub.until_gone("ConfigMap", REF)
        await hub.until(WRAPPER, REF, lambda it: len(it["status"]["clusters"]) == 1)
    await _show(stage)


def _placed_on(*clusters: str) -> Json:
    return {"placement": {"clusters": [{"name": name} for name in clusters]}}


def _holding(**data: str) -> Json:
    return {"template": {"data": data}}


async def _until_state(stage: Stage, state: str) -> Json:
    return await stage.hub.until(WRAPPER, REF, lambda it: it["status"]["state"] == state)


async def _show(stage: Stage) -> None:
    wrapper = await _until_state(stage, "Succeeded")
    rows = []
    for report in sorted(wrapper["status"]["clusters"], key=lambda it: it["name"]):
        cluster = stage.clusters.get(report["name"], stage.hub)
        data = (await cluster.until("ConfigMap", REF))["data"]
        held = ", ".join(f"{key}={value}" for key, value in data.items())
        rows.append([report["name"], report["state"], report["message"], held])
    stage.table(["CLUSTER", "STATE", "MESSAGE", "DATA THERE"], rows)
