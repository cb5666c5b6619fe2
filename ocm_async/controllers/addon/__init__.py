"""The life cycle of Open Cluster Management add-ons.

An add-on is an agent that a hub deploys to its managed clusters. `hub` has the controllers that
decide where it runs and give it an identity. `managed` has those that run beside the agents.
"""

from typing import Annotated

from pydantic import Field

from ocm_async.controllers.addon.hub import annotations, install, owner, token
from ocm_async.controllers.addon.hub.install.brake import Threshold
from ocm_async.controllers.addon.hub.install.state import Policy
from ocm_async.controllers.addon.managed import copier
from ocm_async.runtime import DEFAULT_NAMESPACE, Controller, Flags, NamespaceName, Seconds


class Settings(Flags):
    source_namespace: NamespaceName = DEFAULT_NAMESPACE
    """Namespace that holds the TLS profile and the image pull secret."""
    uninstall_delay: Seconds = 5
    """Seconds for which a cluster must be out of all placements before it loses an add-on."""
    uninstall_brake: bool = True
    """Hold a mass uninstall until someone approves it."""
    uninstall_brake_percent: Annotated[float, Field(ge=0, lt=100)] = 25
    """A mass uninstall takes an add-on off more than this share of its clusters."""
    uninstall_brake_clusters: Annotated[int, Field(ge=0)] = 10
    """A mass uninstall also takes it off more than this number of clusters."""
    uninstall_brake_window: Seconds = 300
    """Seconds for which a finished uninstall still counts towards a mass uninstall."""


def controllers(settings: Settings) -> list[Controller]:
    threshold = Threshold(settings.uninstall_brake_percent, settings.uninstall_brake_clusters)
    brake = threshold if settings.uninstall_brake else None
    return [
        token.controller(),
        annotations.controller(),
        *copier.controllers(settings.source_namespace),
        install.controller(
            Policy(settings.uninstall_delay, brake, settings.uninstall_brake_window)
        ),
        owner.controller(),
    ]
