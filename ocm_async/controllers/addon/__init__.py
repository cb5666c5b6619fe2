"""The life cycle of Open Cluster Management add-ons.

An add-on is an agent that a hub deploys to its managed clusters. `hub` has the controllers that
decide where it runs and give it an identity. `managed` has those that run beside the agents.
"""

from ocm_async.controllers.addon.hub import annotations, install, owner, token
from ocm_async.controllers.addon.managed import copier
from ocm_async.runtime import DEFAULT_NAMESPACE, Controller, Flags, NamespaceName, RemovalSettings


class Settings(Flags):
    source_namespace: NamespaceName = DEFAULT_NAMESPACE
    """Namespace that holds the TLS profile and the image pull secret."""


def controllers(settings: Settings, removals: RemovalSettings) -> list[Controller]:
    return [
        token.controller(removals.restore_window),
        annotations.controller(),
        *copier.controllers(settings.source_namespace),
        install.controller(removals),
        owner.controller(),
    ]
