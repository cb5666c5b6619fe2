"""Health, hub connection and certificates of Klusterlets and ClusterManagers."""

from ocm_async.runtime.controller import Controller
from ocm_async.runtime.settings import Flags, Seconds


class Settings(Flags):
    recheck_period: Seconds = 30
    """Seconds until a degraded hub connection is checked again."""


def controllers(settings: Settings) -> list[Controller]:
    return []
