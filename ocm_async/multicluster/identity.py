"""This cluster's name in placements. The reconcilers and the agents share it."""

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import Secret
from ocm_async.multicluster.marks import ADMIN_NAME, VERRAZZANO_NAMESPACE
from ocm_async.multicluster.settings import Settings
from ocm_async.runtime import Caches, ConfigError, Source

NAME_KEY = "managed-cluster-name"


class NamedSecret:
    def __init__(self, namespace: str, name: str) -> None:
        self.key = Key(namespace, name)
        # By name alone: rights within one namespace cannot be granted until it exists.
        self.source = Source(Secret, name=name)

    def find(self, caches: Caches) -> Secret | None:
        return caches.cached(self.source).get(self.key)


_NAME_SECRETS = [
    NamedSecret(VERRAZZANO_NAMESPACE, f"verrazzano-{name}")
    for name in ("cluster-registration", "cluster-agent", "local-registration")
]


def name_sources(settings: Settings) -> list[Source[Secret]]:
    return [] if settings.cluster_name else [secret.source for secret in _NAME_SECRETS]


def cluster_name(settings: Settings, caches: Caches) -> str:
    """Raises if a Secret should give the name, and does not."""
    if settings.cluster_name:
        return settings.cluster_name
    for place in _NAME_SECRETS:
        if secret := place.find(caches):
            if not (name := (secret.value(NAME_KEY) or b"").decode(errors="replace").strip()):
                raise ConfigError(
                    f"this cluster's name is unknown: Secret {place.key} has no {NAME_KEY}; "
                    "add it or set --cluster-name"
                )
            return name
    return ADMIN_NAME
