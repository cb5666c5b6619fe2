import pytest

from ocm_async.addons.controllers import csr
from ocm_async.addons.controllers.fleet import bindings
from ocm_async.kube.errors import Refused
from tests.envtest.registration.world import ONLY


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(Refused, "retry_after", 0.05)
    monkeypatch.setattr(csr.UnusableAuthority, "retry_after", 0.05)
    monkeypatch.setattr(bindings, "BATCH_PERIOD", 0.0)  # so that `idle` covers the batches


@pytest.fixture
def start(lab):
    return lambda hub, *flags, **options: lab.start(
        hub, ONLY, "--restore-window=0.001", *flags, **options
    )
