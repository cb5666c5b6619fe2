import pytest

from tests.envtest.multicluster.wrappers import ONLY, enrol


@pytest.fixture
async def admin_operator(hub, lab):
    return await lab.start(hub, ONLY)


@pytest.fixture
async def east(hub, second, lab, admin_operator):
    """Enrolled with rights in one namespace, and not started."""
    return await enrol(lab, hub, second, "east")


@pytest.fixture
async def west(hub, third, lab, admin_operator):
    """Enrolled with rights in every namespace, and not started."""
    return await enrol(lab, hub, third, "west", bound_in="")
