"""What we inherit keeps OCM's rendering, and each revision that begins under us is corrected."""

import pytest
import yaml

from ocm_async.apis.work import RENDERING
from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.rollouts import CMA, config
from ocm_async.sandbox.waiting import eventually
from tests.envtest.addon.helpers import until_events
from tests.envtest.rollout.managed import (
    CLUSTERS,
    HASTY,
    ONE_BY_ONE,
    ROLLOUT,
    TEMPLATE,
    UNDO,
    WORK,
    spec,
)
from tests.envtest.rollout.world import MCA, PLACEMENT
from tests.unit.template.samples import config_map, variables

RULE, BLANKED = "{{ $labels.pod }} is down", " is down"
ALERTS = config_map("alerts", rule=RULE)


def of_kind(kind, holder):
    return next(it for it in holder["workload"]["manifests"] if it["kind"] == kind)


async def rules(hub):
    return [of_kind("ConfigMap", it["spec"])["data"]["rule"] for it in await hub.all(WORK)]


async def until_rules(hub, *wanted):
    async def has_them():
        return await rules(hub) == list(wanted)

    await eventually(has_them, f"the works to have {wanted}")


async def inherit(managed, keep_record=False):
    """Leave the works as OCM's manager writes them, and take over."""
    hub = (await managed.on_v1(spec("1", ALERTS))).hub
    assert await rules(hub) == [RULE] * 3
    await managed.operator.stop()
    if not keep_record:
        await hub.delete(ROLLOUT, "logs")
    for work in await hub.all(WORK):
        of_kind("ConfigMap", work["spec"])["data"]["rule"] = BLANKED
        unmarked = {"annotations": {RENDERING: None}}
        ref = f"{work['metadata']['namespace']}/{work['metadata']['name']}"
        await hub.patch(WORK, ref, {"metadata": unmarked, "spec": work["spec"]})
    await managed.start()
    await managed.until("complete")
    return hub


@pytest.mark.parametrize("after_hand_back", [False, True])
async def test_a_takeover_a_repair_and_a_new_cluster_keep_the_inherited_rendering(
    managed, after_hand_back
):
    hub = await inherit(managed, keep_record=after_hand_back)
    assert not [it for it in managed.operator.proxy.writes() if "manifestworks" in it.path]
    [event] = await until_events(hub, "CorrectionsAvailable")
    assert "text in braces stays (ConfigMap agents/alerts)" in event["message"]
    assert f"logs {RENDERING}=corrected" in event["message"]

    await hub.delete(WORK, "c1/addon-logs-deploy-0")
    await fleet.add_cluster(hub, "c4")
    await rollouts.schedule(hub, PLACEMENT, {"": [*CLUSTERS, "c4"]})

    await until_rules(hub, *[BLANKED] * 4)


async def test_the_next_change_brings_the_corrections_and_a_way_back_takes_them_away(
    managed, tmp_path
):
    hub = await inherit(managed)
    edited = await hub.get(TEMPLATE, "v1") | {"spec": spec("2", ALERTS)}
    edited["apiVersion"] = "addon.open-cluster-management.io/v1alpha1"
    (file := tmp_path / "edit.yaml").write_text(yaml.safe_dump(edited))
    preview = await managed.run("plan", "-f", file)
    assert "correction: spaces in a tag do not count, and text in braces stays" in preview.out

    await managed.push("crash", ALERTS, annotations=UNDO, **HASTY)
    await until_rules(hub, RULE, BLANKED, BLANKED)
    await managed.until("rolled-back")
    assert await rules(hub) == [BLANKED] * 3

    await hub.patch(TEMPLATE, "v2", {"spec": spec("2", ALERTS)})
    await until_rules(hub, *[RULE] * 3)
    await managed.until("complete")
    await managed.want("v1")
    await until_rules(hub, *[BLANKED] * 3)
    record = await managed.until("complete")
    assert [it["rendering"] for it in record["spec"]["revisions"]] == [
        "ocm",
        "corrected",
        "corrected",
        "ocm",
    ]


async def test_the_annotation_rolls_a_rendering_out_in_stages_and_its_removal_changes_nothing(
    managed,
):
    hub = await inherit(managed)
    await managed.want("v1", **ONE_BY_ONE)
    await set_paused(hub, "c3", "true")

    await hub.annotate(CMA, "logs", {RENDERING: "corrected"})
    await until_rules(hub, RULE, RULE, BLANKED)
    await set_paused(hub, "c3", None)
    await until_rules(hub, *[RULE] * 3)
    await managed.until("complete")

    await hub.annotate(CMA, "logs", {RENDERING: None})
    await hub.until(ROLLOUT, "logs", lambda it: it["spec"]["placements"][0]["stable"] == 3)
    assert await rules(hub) == [RULE] * 3

    await hub.annotate(CMA, "logs", {RENDERING: "upstream"})
    record = await managed.until("frozen")
    assert "must be corrected or ocm" in str(record["status"])


def set_paused(hub, cluster, value):
    return hub.annotate("ManagedCluster", cluster, {"ocm-async.io/paused": value})


async def test_a_change_of_a_clusters_own_config_is_corrected_there_alone(managed):
    hub = await inherit(managed)
    await hub.create("AddOnDeploymentConfig", "c2/own", spec=variables(A="1"))

    await hub.patch(
        MCA, "c2/logs", {"spec": {"configs": [config("addondeploymentconfigs", "c2/own")]}}
    )

    await until_rules(hub, BLANKED, RULE, BLANKED)


async def test_check_says_what_a_hand_back_would_restart_or_release(managed):
    first = spec("1", ALERTS)
    pod = of_kind("Deployment", first["agentSpec"])["spec"]["template"]["spec"]
    pod["initContainers"] = [{"name": "setup", "image": "setup:1"}]
    hub = (await managed.on_v1(first)).hub

    checked = await managed.run("check", "--hand-back")
    assert checked.status == 1
    assert "FAIL  logs on c1, c2, c3: the pods of Deployment" in checked.out
    assert "warn  logs on c1, c2, c3: ConfigMap agents/alerts would change" in checked.out

    await hub.annotate(CMA, "logs", {RENDERING: "ocm"})
    await hub.until(ROLLOUT, "logs", lambda it: it["spec"]["placements"][0]["stable"] == 2)
    assert (await managed.run("check", "--hand-back")).status == 0

    await managed.push("crash", annotations=UNDO | {RENDERING: "ocm"}, **HASTY)
    await managed.until("rolled-back")
    checked = await managed.run("check", "--hand-back")
    assert checked.status == 1
    assert "was rolled back, and would go out with no health gate" in checked.out
