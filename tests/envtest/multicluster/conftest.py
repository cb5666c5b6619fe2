import pytest

from ocm_async.multicluster.agent import link
from tests.envtest.multicluster.wrappers import CONFIGMAPS, enrol, start_admin


@pytest.fixture(autouse=True)
def _quick_link(monkeypatch):
    monkeypatch.setattr(link, "POLL_PERIOD", 0.2)


@pytest.fixture
def reconciler():
    """Most of a test's cost is opening watches, so it runs the controllers of one kind alone."""
    return CONFIGMAPS


@pytest.fixture
async def admin_operator(hub, lab, reconciler):
    return await start_admin(lab, hub, reconciler=reconciler)


@pytest.fixture
async def east(hub, second, lab, admin_operator, reconciler):
    """It has joined for one namespace, and is not started."""
    return await enrol(lab, hub, second, "east", reconciler=reconciler)


@pytest.fixture
async def west(hub, third, lab, admin_operator, reconciler):
    """It has joined for every namespace, and is not started."""
    return await enrol(lab, hub, third, "west", "*", reconciler=reconciler)
