"""Control planes are shared by the tests of one process, and emptied after each test."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from ocm_async.addons.model import outcome
from ocm_async.sandbox.admin import sandbox_cluster
from ocm_async.sandbox.crds import definitions
from tests.envtest.harness import etcd
from tests.envtest.harness.operator import Lab

ADDON_VERSIONS = {"hub": "v1alpha1", "second": "v1beta1", "third": "v1beta1"}


@pytest.fixture(scope="session")
def crds():
    """Gives the CRDs for an add-on API version: stand-ins, or those in OCM_ASYNC_TEST_CRDS."""
    folder = os.environ.get("OCM_ASYNC_TEST_CRDS")
    assert not folder or any(Path(folder).rglob("*.yaml")), f"no CRDs in {folder}"
    return lambda version="v1alpha1": definitions(version, Path(folder) if folder else None)


@pytest.fixture(scope="session")
async def shared_cluster(crds, kubectl_on_path):
    started = {}
    async with AsyncExitStack() as stack:

        async def get(name):
            if name not in started:
                cluster = await stack.enter_async_context(
                    sandbox_cluster(crds(ADDON_VERSIONS[name]))
                )
                started[name] = cluster, await etcd.keys(cluster.plane)
            return started[name]

        yield get


@pytest.fixture
async def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    async with lab.stack:
        yield lab


@pytest.fixture
def borrow(shared_cluster, lab):
    async def borrow(name):
        cluster, baseline = await shared_cluster(name)
        lab.stack.push_async_callback(etcd.reset, cluster.plane, baseline)
        lab.stack.push_async_callback(cluster.annotate, "Namespace", "kube-system", None)
        return lab.know(cluster)

    return borrow


@pytest.fixture
async def hub(borrow):
    """Every CRD, with the add-on API as v1alpha1."""
    return await borrow("hub")


@pytest.fixture
async def second(borrow):
    """Another control plane: every CRD, with the add-on API as v1beta1."""
    return await borrow("second")


@pytest.fixture
async def third(borrow):
    return await borrow("third")


@pytest.fixture(params=["hub", "second"], ids=["v1alpha1", "v1beta1"])
async def any_hub(request, borrow):
    return await borrow(request.param)


@pytest.fixture
def own_cluster(lab):
    """Starts a control plane for this test alone, to be restarted or given other CRDs."""

    async def start(crds=()):
        return lab.know(await lab.stack.enter_async_context(sandbox_cluster(crds)))

    return start


@pytest.fixture(autouse=True)
def _short_soak_under_ignore_fields(monkeypatch):
    """It takes a minute, which the unit tests cover."""
    monkeypatch.setattr(outcome, "_TWO_REPORTS", 0.1)
