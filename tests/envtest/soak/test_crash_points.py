"""A few crash points. `make soak` runs them all."""

import pytest

from tests.envtest.soak import crash_points


@pytest.mark.parametrize(
    ("scenario", "point"), [("staged_rollout", 5), ("rollback", 7), ("held_uninstall", 3)]
)
async def test_a_standby_brings_it_to_the_same_end(hub, tmp_path, scenario, point):
    assert await crash_points.check(hub, scenario, tmp_path, [point]) == 1
