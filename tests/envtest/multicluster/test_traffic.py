"""The benchmark of multi-cluster traffic counts what it claims to."""

from benchmarks import multicluster
from benchmarks.results import Result

CLUSTERS = 12


async def test_an_edit_costs_two_requests_for_each_cluster_and_its_status_writes(tmp_path):
    ours, limit = (Result("multicluster", CLUSTERS, name) for name in ("ours", "limit"))
    await multicluster.prepare(CLUSTERS, None, tmp_path / "saved")

    await multicluster.measure(CLUSTERS, tmp_path / "saved", ours)
    await multicluster.measure_limit(CLUSTERS, tmp_path / "saved", limit)

    assert limit.figures[multicluster.REQUESTS] == 2 * CLUSTERS + 2
    status_writes = ours.figures[multicluster.STATUS_WRITES]
    assert (
        2 * CLUSTERS + 2
        <= ours.figures[multicluster.REQUESTS]
        <= 2 * CLUSTERS + 2 * status_writes + 4
    )
