"""Verrazzano's MultiClusterConfigMap and MultiClusterSecret.

A wrapper is one of those objects, and its child is the ConfigMap or Secret made from it. The
reconciler keeps children, on every cluster. On a managed cluster, the agent keeps a copy of each
original that the admin cluster places there, and carries the copy's report back.
"""

from ocm_async.apis.multicluster import MultiClusterConfigMap, MultiClusterSecret
from ocm_async.controllers.multicluster import reconciler
from ocm_async.controllers.multicluster.agent import copies, link
from ocm_async.controllers.multicluster.settings import Settings
from ocm_async.runtime import Controller, RemovalSettings

__all__ = ["Settings", "controllers"]

_KINDS = {
    "multicluster-configmap": MultiClusterConfigMap,
    "multicluster-secret": MultiClusterSecret,
}


def controllers(settings: Settings, removals: RemovalSettings) -> list[Controller]:
    link_up = link.health_gauge()
    return [
        controller
        for name, kind in _KINDS.items()
        for controller in (
            reconciler.controller(name, kind, settings),
            copies.controller(f"{name}-agent", kind, settings, removals, link_up),
        )
    ]
