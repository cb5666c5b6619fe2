import pytest

from ocm_async.addons.controllers.cluster import admission as instance
from ocm_async.addons.controllers.fleet import status as progression
from ocm_async.addons.hub import fleet
from tests.envtest.rollout.world import World


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    """A test that counts writes undoes this."""
    monkeypatch.setattr(fleet, "HASH_WAIT", 0.0)
    monkeypatch.setattr(instance, "STEP_WAIT", 0.0)
    monkeypatch.setattr(instance, "_RECOUNT_DELAY", 0.0)
    monkeypatch.setattr(progression, "COUNT_PERIOD", 0.0)


@pytest.fixture
def world(hub, lab):
    return World(hub, lab)


@pytest.fixture
def any_world(any_hub, lab):
    return World(any_hub, lab)
