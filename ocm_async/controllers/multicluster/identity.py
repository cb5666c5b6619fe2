"""This cluster's name, and its way to the admin cluster. Reconciler and agent share the name."""

from functools import lru_cache
from typing import NamedTuple

import anyio.to_thread

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import Secret
from ocm_async.controllers.multicluster.marks import ADMIN_NAME, VERRAZZANO_NAMESPACE
from ocm_async.controllers.multicluster.settings import Settings
from ocm_async.kube import kubeconfig
from ocm_async.kube.connection import Connection
from ocm_async.runtime import Caches, ConfigError, Source

NAME_KEY = "managed-cluster-name"
KUBECONFIG_KEY = "admin-kubeconfig"

_parsed = lru_cache(maxsize=1)(kubeconfig.from_secret)


class _NamedSecret:
    def __init__(self, namespace: str, name: str) -> None:
        self.key = Key(namespace, name)
        # By name alone: rights within one namespace cannot be granted until it exists.
        self.source = Source(Secret, name=name)

    def find(self, caches: Caches) -> Secret | None:
        return caches.cached(self.source).get(self.key)


_REGISTRATION, _AGENT, _LOCAL_REGISTRATION = (
    _NamedSecret(VERRAZZANO_NAMESPACE, f"verrazzano-{name}")
    for name in ("cluster-registration", "cluster-agent", "local-registration")
)
_NAME_SECRETS = (_REGISTRATION, _AGENT, _LOCAL_REGISTRATION)


class Name(NamedTuple):
    text: str
    # A managed cluster that has lost its Secrets also ends up here, passing for the admin.
    by_fallback: bool = False


class Route(NamedTuple):
    """How this cluster reaches the admin cluster, and what it is called there."""

    name: str
    connection: Connection


def name_sources(settings: Settings) -> list[Source[Secret]]:
    return [] if settings.cluster_name else [secret.source for secret in _NAME_SECRETS]


def cluster_name(settings: Settings, caches: Caches) -> Name:
    """Raises when in doubt, since a wrong name reads as "nothing is placed here"."""
    if settings.cluster_name:
        return Name(settings.cluster_name)
    for place in _NAME_SECRETS:
        if secret := place.find(caches):
            if not (text := (secret.value(NAME_KEY) or b"").decode(errors="replace").strip()):
                raise ConfigError(
                    f"this cluster's name is unknown: Secret {place.key} has no {NAME_KEY}; "
                    "add it or set --cluster-name"
                )
            return Name(text, by_fallback=place is _LOCAL_REGISTRATION)
    return Name(ADMIN_NAME, by_fallback=True)


def route_sources(settings: Settings) -> list[Source[Secret]]:
    secrets = [] if settings.admin_kubeconfig else [_credentials(settings)[0].source]
    return list(dict.fromkeys(name_sources(settings) + secrets))


async def route_to_admin(settings: Settings, caches: Caches) -> Route | None:
    """None means that this is not a managed cluster."""
    file = settings.admin_kubeconfig
    connection = await (_from_file(file) if file else _from_secret(*_credentials(settings), caches))
    if connection is None:
        return None
    name = cluster_name(settings, caches).text
    if name == ADMIN_NAME:
        raise ConfigError(f"a managed cluster cannot be called {ADMIN_NAME}; set --cluster-name")
    return Route(name, connection)


def _credentials(settings: Settings) -> tuple[_NamedSecret, str]:
    namespace, name, *key = settings.admin_kubeconfig_secret.split("/")
    return _NamedSecret(namespace, name), key[0] if key else KUBECONFIG_KEY


async def _from_file(path: str) -> Connection:
    try:
        return await anyio.to_thread.run_sync(kubeconfig.load, path)
    except ConfigError as error:
        cause = str(error).rsplit("; ", 1)[0]  # the advice that follows is about other flags
        raise ConfigError(f"--admin-kubeconfig: {cause}") from None


async def _from_secret(place: _NamedSecret, key: str, caches: Caches) -> Connection | None:
    secret = place.find(caches)
    if secret is None or secret.deleting:
        if place.key == _AGENT.key:
            return None
        raise ConfigError(f"--admin-kubeconfig-secret: there is no Secret {place.key}")
    if not (content := secret.value(key)):
        raise ConfigError(f"Secret {place.key} has no {key}")
    try:
        return await anyio.to_thread.run_sync(_parsed, content)
    except ConfigError as error:
        raise ConfigError(f"the kubeconfig in Secret {place.key}: {error}") from None
