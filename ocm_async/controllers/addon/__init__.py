"""The life cycle of Open Cluster Management add-ons."""

from ocm_async.controllers.addon import token
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.settings import DEFAULT_NAMESPACE, Flags, NamespaceName


class Settings(Flags):
    source_namespace: NamespaceName = DEFAULT_NAMESPACE
    """Namespace that holds the TLS profile and the image pull secret."""


def controllers(settings: Settings) -> list[Controller]:
    return [token.controller()]
