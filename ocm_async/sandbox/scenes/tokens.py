"""Add-ons get their token infrastructure, and damage to it is repaired."""

from ocm_async.sandbox import fleet
from ocm_async.sandbox.stage import Stage

CLUSTERS = ("lisbon", "osaka", "toronto")


async def play(stage: Stage) -> None:
    hub = stage.hub
    stage.heading("Add-on tokens")
    refs = [f"{cluster}/metrics" for cluster in CLUSTERS]
    for cluster in CLUSTERS:
        await fleet.add_cluster(hub, cluster)
    with stage.timed(f"{len(refs)} add-ons ask for tokens, and all are ready"):
        for ref in refs:
            await fleet.add_addon(hub, ref)
        addons = [await fleet.until_token_ready(hub, ref) for ref in refs]
    stage.table(["CONDITION"], [[fleet.token_condition(addon)["message"]] for addon in addons])

    role = "osaka/metrics-token-role"
    with stage.timed(f"someone deletes the Role {role}, and it is back"):
        await hub.delete("Role", role)
        await hub.until("Role", role)

    before = fleet.token_condition(addons[0])["message"]
    with stage.timed("someone deletes lisbon's ServiceAccount, and its add-on learns the new UID"):
        await hub.delete("ServiceAccount", "lisbon/metrics-agent")
        addon = await hub.until(
            "ManagedClusterAddOn",
            refs[0],
            lambda it: fleet.token_condition(it)["message"] != before,
        )
    stage.table(["CONDITION"], [[fleet.token_condition(addon)["message"]]])
