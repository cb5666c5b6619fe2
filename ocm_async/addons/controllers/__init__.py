"""The add-on controllers. This module lists the group `addon`, and `manager` the rest.

`install` creates and deletes MCAs. `owner`, `annotations` and `token` each keep one part of an MCA
right. `copier` alone runs on a managed cluster, beside the agents.
"""

from ocm_async.addons.controllers import annotations, copier, install, owner, token
from ocm_async.brake import RemovalSettings
from ocm_async.runtime import DEFAULT_NAMESPACE, Controller, Flags, NamespaceName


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
