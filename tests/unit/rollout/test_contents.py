"""A snapshot that is held without its content keeps no news from the fleet."""

import pytest

from ocm_async.addons.hub.sources import ADDONS, SNAPSHOTS
from ocm_async.addons.model.outcome import Phase
from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base.record import Key, Unreadable, UnreadableError
from ocm_async.apis.snapshot import AddOnSnapshot
from tests.unit.rollout.test_safety import settled_fleet


async def test_an_addon_that_cannot_be_read_no_longer_counts_as_healthy():
    async with settled_fleet() as fleet:
        dropped = AddOnSnapshot(name="old", addon="logs", config=AddOnTemplate(name="old"))
        fleet.put(SNAPSHOTS, dropped.without_content())
        key = Key(fleet.clusters[0], "logs")
        fleet.cached(ADDONS).put(key, Unreadable("ManagedClusterAddOn", key, "uid", "0", "bad"))

        with pytest.raises(UnreadableError):
            await fleet.reconcile(key)

        [rollout] = fleet.state().rollouts
        assert rollout.stages.statuses[key.namespace].phase is Phase.PROGRESSING
