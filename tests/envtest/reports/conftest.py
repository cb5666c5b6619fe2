import pytest

from ocm_async.cli.options import CommonOptions
from ocm_async.reports.fleet_view import following
from ocm_async.reports.snapshot import reach_hub
from ocm_async.runtime.settings import ClusterSettings
from tests.envtest.harness.access import grant
from tests.envtest.harness.command import ocm_async
from tests.envtest.rollout.conftest import _short_waits, any_world, world  # noqa: F401


class Reader:
    """Someone who may only read, and whose requests are recorded."""

    def __init__(self, proxy, kubeconfig):
        self.proxy = proxy
        self.flag = f"--kubeconfig={kubeconfig}"
        self.settings = ClusterSettings(kubeconfig=str(kubeconfig))

    def connect(self):
        return reach_hub(self.settings)

    async def run(self, *arguments):
        return await ocm_async(*arguments, self.flag)

    async def status(self, addon="logs"):
        async with self.connect() as hub, following(hub, addon) as view:
            return (await view.look())[0]


@pytest.fixture
async def reader_of(lab):
    controllers = CommonOptions(controllers="addon-manager").chosen().controllers
    rights = [it for each in controllers for it in each.rights]
    proxies = []

    async def reader_of(hub):
        token = await grant(hub, [it for it in rights if it.verb in ("get", "list", "watch")])
        proxies.append(proxy := await lab.proxy(hub))
        return Reader(proxy, lab.kubeconfig(proxy, token))

    yield reader_of
    assert {seen.verb for it in proxies for seen in it.requests} <= {
        "GET",
        "LIST",
        "WATCH",
        "SAMPLE",
    }


@pytest.fixture
async def reader(hub, reader_of):
    return await reader_of(hub)
