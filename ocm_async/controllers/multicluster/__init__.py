"""Verrazzano's MultiClusterConfigMap and MultiClusterSecret."""

from ocm_async.runtime.controller import Controller
from ocm_async.runtime.settings import Flags


class Settings(Flags):
    cluster_name: str | None = None
    """This cluster's name in placements."""


def controllers(settings: Settings) -> list[Controller]:
    return []
