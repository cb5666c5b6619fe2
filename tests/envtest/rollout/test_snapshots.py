"""What was shipped is stored: a cluster is rendered from snapshots, and can always go back."""

import pytest
from aiohttp import web

from ocm_async.addons.model import conditions
from ocm_async.apis.addon import RETRY
from ocm_async.kube.errors import ApiError, Invalid
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.rollouts import CMA, config
from ocm_async.sandbox.waiting import eventually
from ocm_async.sandbox.work_agent import report
from tests.envtest.addon.helpers import until_events
from tests.envtest.rollout.managed import (
    CLUSTERS,
    HASTY,
    ONE_BY_ONE,
    ROLLOUT,
    SNAPSHOT,
    TEMPLATE,
    UNDO,
    WORK,
    spec,
)
from tests.envtest.rollout.world import MCA
from tests.unit.template.samples import config_map, hook, manifest, variables

ADC, PASSWORD = "AddOnDeploymentConfig", "hunter2-hunter2"
SECRET = manifest("Secret", "login", stringData={"password": PASSWORD})


@pytest.mark.parametrize("change", ["template edited", "config edited", "template pruned"])
async def test_the_way_back_outlasts_the_objects_that_it_came_from(managed, change):
    hub, tuning = managed.hub, config("addondeploymentconfigs", "default/tuning")
    await hub.create(ADC, "default/tuning", spec=variables(TAG="1"))
    await managed.on_v1(spec("{{TAG}}"), tuning)
    await managed.want("v1", tuning, annotations=UNDO, **HASTY)
    await managed.until("complete")

    if change == "template edited":
        await hub.patch(TEMPLATE, "v1", {"spec": spec("crash")})
    elif change == "config edited":
        await hub.patch(ADC, "default/tuning", {"spec": variables(TAG="crash")})
    else:
        await managed.push("crash", annotations=UNDO, **HASTY)
        await hub.delete(TEMPLATE, "v1")
    await managed.until_tags("crash", "1", "1")
    record = await managed.until("rolled-back")

    assert await managed.tags() == ["1", "1", "1"]
    [failure] = record["spec"]["revisions"][1]["failures"]
    assert (failure["cluster"], failure["cause"].partition("/")[2]) == (
        "c1",
        "logs still runs 1 old replica, as it does while its new pods are not ready",
    )
    assert f"c1 failed, since {failure['cause']}" in (await managed.status())["notes"]
    assert record["status"]["revisions"] == [{"revision": 1, "clusters": 3}]
    assert condition(record, "Stalled")["status"] == "True"


async def test_a_rollback_outlasts_its_cma_and_ends_with_a_retry(managed):
    hub = (await managed.on_v1()).hub
    await managed.push("crash", annotations=UNDO, **HASTY)
    record = await managed.until("rolled-back")

    await hub.delete(CMA, "logs")
    await hub.until(ROLLOUT, "logs", lambda it: it["spec"]["addonDeleted"])
    await managed.want("v2", annotations=UNDO, **ONE_BY_ONE)
    await hub.until(ROLLOUT, "logs", lambda it: "addonDeleted" not in it["spec"])
    await managed.until("rolled-back")
    assert await managed.tags() == ["1", "1", "1"]

    await hub.annotate(CMA, "logs", {RETRY: record["spec"]["placements"][0]["retryCode"]})
    await managed.until_tags("crash", "1", "1")


async def test_a_waiting_clusters_work_is_repaired_at_the_version_that_it_had(managed):
    hub = (await managed.on_v1()).hub
    await managed.want("v1", **HASTY)
    await managed.until("complete")
    await hub.patch(TEMPLATE, "v1", {"spec": spec("crash")})
    await managed.until("halted")

    await hub.delete(WORK, "c2/addon-logs-deploy-0")

    await managed.until_tags("crash", "1", "1")


async def test_hooks_run_after_the_template_and_the_cma_are_deleted_together(managed):
    hub = (await managed.on_v1(spec("1", hook()))).hub

    await hub.delete(TEMPLATE, "v1")
    await hub.delete(CMA, "logs")
    for cluster in CLUSTERS:  # as the garbage collector does
        await hub.delete(MCA, f"{cluster}/logs")

    for cluster in CLUSTERS:
        await hub.until_gone(MCA, f"{cluster}/logs")
        assert "cleanup" in str(await hub.get(WORK, f"{cluster}/addon-logs-pre-delete"))


async def test_a_hook_that_has_failed_runs_again_from_the_mended_template(managed):
    broken = hook(name="broken") | {"spec": {"image": "cleanup:crash"}}
    hub, ref = (await managed.on_v1(spec("1", broken))).hub, "c1/addon-logs-pre-delete"
    await hub.annotate(CMA, "logs", {"ocm-async.io/paused": "true"})
    await hub.patch(TEMPLATE, "v1", {"spec": spec("1", hook(name="mended"))})
    await managed.operator.idle()
    await managed.agent.aclose()

    await hub.delete(MCA, "c1/logs")
    work = await hub.until(WORK, ref)
    assert "broken" in str(work)
    await report(hub, work)
    await until_events(hub, "PreDeleteHookFailed")
    await hub.delete(WORK, ref)

    await hub.until(WORK, ref, lambda it: "mended" in str(it["spec"]))


async def test_a_cluster_gets_no_snapshot_of_another_clusters_own_config(managed):
    hub = (await managed.on_v1()).hub
    await hub.create(TEMPLATE, "private", spec=spec("1", SECRET))
    await hub.patch(MCA, "c1/logs", {"spec": {"configs": [config("addontemplates", "private")]}})
    await hub.until(WORK, "c1/addon-logs-deploy-0", lambda it: PASSWORD in str(it))
    await hub.annotate(CMA, "logs", {"ocm-async.io/paused": "true"})
    await managed.operator.idle()

    references = (await hub.get(MCA, "c1/logs"))["status"]["configReferences"]
    await hub.patch_status(MCA, "c2/logs", {"configReferences": references})
    await hub.until(
        MCA, "c2/logs", lambda it: "not for this" in condition(it, "ManifestApplied")["message"]
    )
    await hub.delete(TEMPLATE, "private")
    await hub.until(
        MCA, "c2/logs", lambda it: "not exist" in condition(it, "ManifestApplied")["message"]
    )

    assert PASSWORD not in str(await hub.get(WORK, "c2/addon-logs-deploy-0"))
    await hub.delete(WORK, "c1/addon-logs-deploy-0")
    await hub.until(WORK, "c1/addon-logs-deploy-0", lambda it: PASSWORD in str(it))


async def test_a_snapshot_that_is_refused_freezes_the_rollout_and_tells_no_secret(
    managed, logs, monkeypatch
):
    monkeypatch.setattr(Invalid, "retry_after", 0.05)
    hub = (await managed.on_v1()).hub

    async def refuse(request, seen):
        status = {
            "kind": "Status",
            "code": 422,
            "message": f"denied: {await request.text()}"[-300:] + PASSWORD,
        }
        return web.json_response(status, status=422)

    fault = managed.operator.proxy.inject("POST .*/addonsnapshots", refuse)
    await managed.push("2", SECRET)
    await managed.until("frozen")

    [event, *_] = await until_events(hub, "RolloutFrozen")
    assert "AddOnTemplate v2 cannot be copied to an AddOnSnapshot" in event["message"]
    status, plan = (
        await managed.status(),
        await managed.run("plan", "--controllers=addon-manager", "-o", "json"),
    )
    assert (status["state"], await managed.tags()) == ("frozen", ["1", "1", "1"])
    assert SNAPSHOT in plan.out
    assert PASSWORD not in str(
        [logs, await hub.all("Event"), await hub.all(ROLLOUT), status, plan.out]
    )
    fault.end()
    await managed.until_tags("2", "2", "2")


async def test_a_template_near_the_size_limit_has_a_snapshot_that_cannot_be_changed(managed):
    large = [config_map(f"large-{number}", text="x" * 350_000) for number in range(4)]
    hub = (await managed.on_v1(spec("1", *large))).hub

    [snapshot] = await hub.all(SNAPSHOT)
    assert snapshot["spec"]["content"] == (await hub.get(TEMPLATE, "v1"))["spec"]
    with pytest.raises(ApiError, match="is immutable"):
        await hub.patch(
            SNAPSHOT, snapshot["metadata"]["name"], {"spec": {"content": {"addonName": "other"}}}
        )


async def test_snapshots_and_the_record_go_only_once_nothing_can_need_them(managed):
    hub = (await managed.on_v1(flags=["--restore-window=0.2"])).hub

    async def has(*names):
        return sorted(it["spec"]["source"]["name"] for it in await hub.all(SNAPSHOT)) == list(names)

    await hub.create(TEMPLATE, "own", spec=spec("own"))
    for configs, names in (([config("addontemplates", "own")], ["own", "v1"]), (None, ["v1"])):
        await hub.patch(MCA, "c1/logs", {"spec": {"configs": configs}})
        await eventually(lambda names=names: has(*names))

    await hub.delete(CMA, "logs")
    await hub.until(ROLLOUT, "logs", lambda it: it["spec"]["addonDeleted"])
    for cluster in CLUSTERS:
        assert await has("v1")
        await hub.delete(MCA, f"{cluster}/logs")
    await hub.until_gone(ROLLOUT, "logs")
    assert await has()


@pytest.mark.parametrize("strategy", [{}, ONE_BY_ONE], ids=["all", "staged"])
async def test_an_install_takes_five_writes_an_upgrade_three_and_a_restart_none(
    managed, monkeypatch, strategy
):
    monkeypatch.undo()
    monkeypatch.setattr(conditions, "LARGE_PLACEMENT", len(CLUSTERS))
    # Or a slow machine would report the steps on the way.
    monkeypatch.setattr("ocm_async.addons.controllers.cluster.admission.STEP_WAIT", 600)
    monkeypatch.setattr("ocm_async.addons.controllers.fleet.status.COUNT_PERIOD", 600)

    def writes():
        return [
            len([it for it in managed.operator.proxy.writes() if f"/{name}/" in it.path])
            for name in CLUSTERS
        ]

    await managed.on_v1()
    assert writes() == [5, 5, 5]

    managed.operator.proxy.requests.clear()
    await managed.push("2", annotations={"kubernetes.io/change-cause": "ticket 7"}, **strategy)
    record = await managed.until("complete")
    assert writes() == [3, 3, 3]
    assert len(managed.operator.proxy.writes()) <= 9 + 10
    assert (
        record["spec"]["revisions"][1].items()
        >= {"result": "Completed", "changeCause": "ticket 7"}.items()
    )

    await managed.operator.stop()
    assert (await managed.start()).proxy.writes() == []
