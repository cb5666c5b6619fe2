"""The benchmark of multi-cluster traffic counts what it claims to, and its agents get along."""

from benchmarks import multicluster
from benchmarks.hub import cluster_names
from benchmarks.multicluster import AT_ONCE, IN_TURNS, simulated
from benchmarks.results import Result
from ocm_async.controllers.multicluster.turns import LARGE
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.crds import read_definitions
from tests.envtest.multicluster.wrappers import DEPLOY, MCCM, ONLY, REF, edit, place, reports


async def test_the_benchmark_counts_each_report(tmp_path):
    result = Result("multicluster", 3, IN_TURNS.name)
    await multicluster.prepare(3, None, tmp_path / "saved")

    await multicluster.measure(IN_TURNS, 3, tmp_path / "saved", result)

    figures = result.figures
    assert 3 <= figures[multicluster.WRITES] <= 3 + figures[multicluster.CONFLICTS]
    assert figures[multicluster.REQUESTS] > 2 * figures[multicluster.WRITES]
    three_versions_each = 3 * 3 * figures[multicluster.SIZE] / 1000
    assert figures[multicluster.BYTES] > three_versions_each
    assert figures[multicluster.FLOOR] > three_versions_each


async def test_agents_that_take_no_turns_lead_to_the_same_status(own_cluster, lab):
    admin = await own_cluster(list(read_definitions(DEPLOY / "multicluster-crds")))
    names = cluster_names(LARGE)
    ways = {name: IN_TURNS if number % 3 else AT_ONCE for number, name in enumerate(names)}
    await lab.start(admin, ONLY)
    await place(admin, *names, "offline")

    def waits_for_one(it):
        pending = condition(it, "DeployPending")
        return (pending["message"], pending["observedGeneration"]) == ("Waiting for offline", 2)

    async with simulated(admin, ways):
        await admin.until(MCCM, REF, lambda it: len(reports(it)) == len(names))
        await edit(admin, data={"k": "v2"})
        stored = await admin.until(MCCM, REF, waits_for_one)

    assert reports(stored, "message") == dict.fromkeys(names, "ConfigMap updated")
    assert reports(stored, "observedGeneration") == dict.fromkeys(names, 2)
