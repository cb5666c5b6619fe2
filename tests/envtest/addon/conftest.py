import pytest

from ocm_async.kube.errors import Refused, ServerError
from ocm_async.runtime.intents import Occupied


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    """These tests wait for retries. One that counts them sends a Retry-After, which still holds."""
    for failure, seconds in ((Refused, 0.05), (Occupied, 0.05), (ServerError, 0.02)):
        monkeypatch.setattr(failure, "retry_after", seconds)
