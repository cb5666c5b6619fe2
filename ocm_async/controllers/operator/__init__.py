"""Health, hub connection and certificates of Klusterlets and ClusterManagers."""

from ocm_async.controllers.operator import (
    certificates,
    clustermanager_status,
    connection,
    klusterlet_status,
)
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.settings import Flags, Seconds


class Settings(Flags):
    recheck_period: Seconds = 30
    """Seconds until a degraded hub connection or a missing hub namespace is checked again."""


def controllers(settings: Settings) -> list[Controller]:
    return [
        klusterlet_status.controller(),
        connection.controller(settings.recheck_period),
        clustermanager_status.controller(),
        certificates.controller(settings.recheck_period),
    ]
