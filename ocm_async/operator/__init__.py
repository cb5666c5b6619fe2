"""Health, hub connection and certificates of Klusterlets and ClusterManagers.

A Klusterlet describes the agents on a managed cluster, and a ClusterManager the components of a
hub. Upstream's operator deploys both. `klusterlet` and `clustermanager` report on them, and share
the `sources` that they read and the `routing` from a changed object to its owner.
"""

from ocm_async.operator.clustermanager import certificates
from ocm_async.operator.clustermanager import status as clustermanager_status
from ocm_async.operator.klusterlet import connection
from ocm_async.operator.klusterlet import status as klusterlet_status
from ocm_async.runtime import Controller, Flags, Seconds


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
