"""A placement installs an add-on, the brake catches a mistake, and a TLS profile spreads."""

from ocm_async.apis.addon import GROUP
from ocm_async.kube.resource import Json
from ocm_async.runtime.settings import DEFAULT_NAMESPACE
from ocm_async.sandbox import fleet, placements
from ocm_async.sandbox.stage import Stage
from ocm_async.sandbox.waiting import eventually

ADDON = "ManagedClusterAddOn"
PLACEMENT = "default/production"
REGION = f"{GROUP}/region"
CHOSEN = {"lisbon": "europe", "osaka": "asia"}


async def play(stage: Stage) -> None:
    await _install(stage)
    await _brake(stage)
    await _spread_profile(stage)


async def _install(stage: Stage) -> None:
    hub = stage.hub
    stage.heading("Install by placement")
    refs = [f"{cluster}/logs" for cluster in CHOSEN]
    for cluster, region in CHOSEN.items():
        await hub.annotate("ManagedCluster", cluster, {REGION: region})
    await placements.define_addon(hub, "logs", PLACEMENT)
    with stage.timed(f"a placement chooses {' and '.join(CHOSEN)}, and they get the add-on logs"):
        await placements.add_placement(hub, PLACEMENT, CHOSEN)
        await placements.until_installed(hub, "logs", CHOSEN)
    with stage.timed("their agents ask for tokens, and both are ready"):
        for ref in refs:
            await fleet.set_driver(hub, ref, "token")
        addons = [await fleet.until_token_ready(hub, ref) for ref in refs]
    stage.table(["ADD-ON", "OWNER", "REGION ANNOTATION", "TOKEN READY"], map(_row, addons))

    with stage.timed("lisbon's region annotation changes to iberia, and its add-on follows"):
        await hub.annotate("ManagedCluster", "lisbon", {REGION: "iberia"})
        await hub.until(
            ADDON, refs[0], lambda it: it["metadata"]["annotations"][REGION] == "iberia"
        )


def _row(addon: Json) -> list[str]:
    metadata = addon["metadata"]
    owner = metadata["ownerReferences"][0]
    return [
        f"{metadata['namespace']}/{metadata['name']}",
        f"{owner['kind']}/{owner['name']}",
        metadata["annotations"][REGION],
        fleet.token_condition(addon)["status"],
    ]


async def _brake(stage: Stage) -> None:
    hub = stage.hub
    stage.heading("The brake on mass uninstall")
    edges = [f"edge-{number}" for number in range(1, 13)]
    for cluster in edges:
        await fleet.add_cluster(hub, cluster)
    with stage.timed(f"the placement chooses {len(edges)} more clusters, and they get the add-on"):
        await placements.decide(hub, PLACEMENT, edges, part=2)
        await placements.until_installed(hub, "logs", [*CHOSEN, *edges])

    async def warnings() -> list[str]:
        events = await hub.all("Event", "default")
        return [event["message"] for event in events if event["reason"] == "UninstallHeld"]

    with stage.timed("someone deletes the Placement; after the uninstall delay, an Event says"):
        await hub.delete("Placement", PLACEMENT)
        messages = await eventually(warnings, "the uninstall to be held")
    stage.say(f"  {messages[0]}")
    await hub.create("Placement", PLACEMENT, spec={})
    kept = await placements.clusters_with(hub, "logs")
    stage.say(f"the Placement is put back, and {len(kept)} clusters still have the add-on")


async def _spread_profile(stage: Stage) -> None:
    hub = stage.hub
    stage.heading("TLS profile")
    source = f"{DEFAULT_NAMESPACE}/ocm-tls-profile"
    namespaces = ("logs-agent", "metrics-agent", "policy-agent")

    async def until_copied(version: str) -> list[Json]:
        return [
            await hub.until(
                "ConfigMap",
                f"{namespace}/ocm-tls-profile",
                lambda copy: copy["data"]["minTLSVersion"] == version,
            )
            for namespace in namespaces
        ]

    await hub.create("ConfigMap", source, data={"minTLSVersion": "VersionTLS12"})
    with stage.timed(f"{len(namespaces)} add-on namespaces appear, and each gets a copy"):
        for namespace in namespaces:
            await hub.create("Namespace", namespace, labels={f"{GROUP}/namespace": "true"})
        await until_copied("VersionTLS12")
    with stage.timed("the source goes from TLS 1.2 to 1.3, and every copy follows"):
        await hub.patch("ConfigMap", source, {"data": {"minTLSVersion": "VersionTLS13"}})
        copies = await until_copied("VersionTLS13")
    rows = [[copy["metadata"]["namespace"], copy["data"]["minTLSVersion"]] for copy in copies]
    stage.table(["NAMESPACE", "MINIMUM VERSION"], rows)
