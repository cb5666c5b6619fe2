"""Verrazzano's MultiClusterConfigMap and MultiClusterSecret.

A wrapper is one of those objects, and its child is the ConfigMap or Secret made from it. The
`reconciler` keeps children, on every cluster. A wrapper that a user writes on the admin cluster is
a source. `admin` writes a Delivery for each managed cluster that it is placed on. There the `agent`
keeps a copy of the source, and answers in the Delivery's status.
"""

from ocm_async.apis.multicluster import WRAPPERS
from ocm_async.brake import RemovalSettings
from ocm_async.multicluster import admin, reconciler
from ocm_async.multicluster.admin import heartbeats
from ocm_async.multicluster.agent import copies
from ocm_async.multicluster.agent.link import Link
from ocm_async.multicluster.settings import Settings
from ocm_async.runtime import Controller

__all__ = ["AGENTS", "SENDERS", "Settings", "controllers"]

_NAMES = {kind: f"multicluster-{kind.child_kind.resource.kind.lower()}" for kind in WRAPPERS}
SENDERS = {f"{name}-delivery" for name in _NAMES.values()}
AGENTS = {f"{name}-agent" for name in _NAMES.values()}


def controllers(settings: Settings, removals: RemovalSettings) -> list[Controller]:
    link, found = Link(settings), []
    for kind, name in _NAMES.items():
        found += [
            reconciler.controller(name, kind, settings),
            admin.controller(f"{name}-delivery", kind, settings, removals),
            copies.controller(f"{name}-agent", kind, settings, link),
        ]
    return [*found, heartbeats.controller()]
