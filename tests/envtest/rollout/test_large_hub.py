"""What keeps a large hub quick and small: summaries, few writes, and snapshots without content."""

import pytest

from ocm_async.addons.controllers.fleet import contents, summary
from ocm_async.addons.hub.sources import SNAPSHOTS
from ocm_async.addons.model import conditions
from ocm_async.addons.render import renderer
from ocm_async.apis.base.record import PAUSED
from ocm_async.apis.coordination import UP_TO_DATE
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.rollouts import CMA
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.command import ocm_async
from tests.envtest.rollout.managed import HASTY, ONE_BY_ONE, ROLLOUT, TEMPLATE, UNDO, WORK, spec
from tests.envtest.rollout.world import MCA
from tests.unit.template.samples import manifest

LEASE = "open-cluster-management/ocm-async"
SOURCE = "\nFrom the operator's summaries"


@pytest.fixture(autouse=True)
def _three_clusters_are_many(monkeypatch):
    monkeypatch.setattr(summary, "LARGE_HUB", 3)
    monkeypatch.setattr(conditions, "LARGE_PLACEMENT", 3)


async def test_the_overview_reads_no_cluster_unless_its_summary_is_stale(managed, lab):
    hub, proxy = managed.hub, await lab.proxy(managed.hub)
    flag = f"--kubeconfig={lab.kubeconfig(proxy, hub.plane.token)}"
    await managed.on_v1()
    await managed.operator.stop()
    assert "since it holds no Lease; reading" in (await ocm_async("status", flag)).err

    await managed.start("--retry-period=0.2", elect=True)
    await managed.push("crash", **HASTY)
    await managed.until("halted")
    offline = {"type": "ManagedClusterConditionAvailable", "status": "Unknown"}
    offline |= {"reason": "Gone", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    await hub.patch_status("ManagedCluster", "c3", {"conditions": [offline]})
    await hub.until(ROLLOUT, "logs", lambda it: it["status"]["summary"]["offline"] == ["c3"])
    await hub.until("Lease", LEASE, lambda it: it["metadata"]["annotations"][UP_TO_DATE] == "logs")
    proxy.requests.clear()

    stored = await ocm_async("status", flag)

    assert not proxy.seen(".*(managedclusters|managedclusteraddons|addonsnapshots)(\\?.*)?$")
    assert (stored.status, stored.err) == (0, "")
    assert "logs on c1: timed out" in stored.out
    read = await ocm_async("status", "-o", "wide", flag)
    assert read.out.startswith(stored.out[: stored.out.index(SOURCE)])
    assert proxy.seen(".*(managedclusters|managedclusteraddons|addonsnapshots)(\\?.*)?$")

    await hub.annotate(CMA, "logs", {PAUSED: "true"})  # so its summary is not written either
    paused = await ocm_async("status", flag)
    assert "summary of logs is out of date; reading the clusters instead" in paused.err
    heading, row = (it.split() for it in paused.out.splitlines()[:2])
    assert row[heading.index("PAUSED")] == "3"
    assert SOURCE not in paused.out
    await hub.until("Lease", LEASE, lambda it: not it["metadata"]["annotations"][UP_TO_DATE])


async def test_a_rollback_writes_nothing_to_clusters_that_only_waited(managed):
    await managed.on_v1()
    managed.operator.proxy.requests.clear()

    await managed.push("crash", annotations=UNDO, **HASTY)
    await managed.until("rolled-back")

    written = [it.path for it in managed.operator.proxy.writes()]
    assert [name for name in ("c1", "c2", "c3") if any(f"/{name}/" in it for it in written)] == [
        "c1"
    ]


async def test_a_cluster_that_waits_for_an_edit_in_place_is_marked_for_ocms_manager(managed):
    await managed.on_v1()
    await managed.want("v1", **ONE_BY_ONE)
    await managed.until("complete")

    await managed.hub.patch(TEMPLATE, "v1", {"spec": spec("crash")})

    await managed.hub.until(
        MCA, "c2/logs", lambda it: condition(it, "Configured")["status"] == "False"
    )
    await managed.until_tags("crash", "1", "1")


async def drop_the_first_of_three(managed):
    """Leave c3 paused on the second revision."""
    hub, ballast = managed.hub, manifest("ConfigMap", "large", data={"a": "x" * contents.LARGE})

    def held():
        [cluster] = managed.operator.supervisor.metrics.caches.clusters
        return sorted(bool(it.size) for it in cluster.cached(SNAPSHOTS).all().readable)

    async def edit_to(tag):
        await hub.patch(TEMPLATE, "v1", {"spec": spec(tag, ballast)})
        await hub.until(ROLLOUT, "logs", lambda it: it["status"]["stable"] == tag)

    await managed.on_v1(spec("1", ballast))
    await edit_to("2")
    await hub.annotate(MCA, "c3/logs", {PAUSED: "true"})
    await edit_to("3")
    await eventually(lambda: held() == [False, True, True], "only the first to be dropped")


async def test_only_snapshots_in_use_are_held_whole_and_an_undo_loads_its_own(managed):
    await drop_the_first_of_three(managed)

    assert (await managed.run("rollout", "undo", "logs", "--to=1")).status == 0

    await managed.until_tags("1", "1", "2")
    assert managed.operator.metric("controller_runtime_reconcile_errors_total") == 0


async def test_a_snapshot_that_cannot_be_loaded_holds_up_no_record_and_fails_no_cluster(
    managed, monkeypatch
):
    for name in ("_renderer", "parsed"):  # as if their results had long made room for others
        monkeypatch.setattr(renderer, name, getattr(renderer, name).__self__.__missing__)
    await drop_the_first_of_three(managed)
    outage = managed.operator.proxy.fail("GET .*/addonsnapshots/", 500)

    assert (await managed.run("rollout", "undo", "logs", "--to=1")).status == 0

    await managed.hub.until(
        ROLLOUT, "logs", lambda it: it["spec"]["placements"][0].get("update") and outage.hits
    )
    await managed.operator.idle()
    await managed.until_tags("3", "3", "2")
    outage.end()
    await managed.until_tags("1", "1", "2")


async def test_after_a_restart_a_missing_work_goes_ahead_of_those_to_be_checked(managed):
    hub = managed.hub
    await managed.on_v1()
    await managed.operator.stop()
    await hub.patch(WORK, "c1/addon-logs-deploy-0", {"spec": {"manifestConfigs": None}})
    await hub.delete(WORK, "c3/addon-logs-deploy-0")

    operator = await managed.start("--workers=1")

    works = [it.path for it in operator.proxy.writes() if "manifestworks" in it.path]
    assert ["/c3/" in it for it in works] == [True, False]
