"""A managed cluster's way to the admin cluster: its kubeconfig, and the token that it has renewed.

The kubeconfig belongs to the user, so a renewed token is kept beside it: under another key of the
same Secret, or in another file. It names the token that it replaces, and a new kubeconfig voids it.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import anyio.to_thread

from ocm_async.apis.core import Secret, to_base64
from ocm_async.kube import kubeconfig
from ocm_async.kube.connection import Connection
from ocm_async.multicluster.agent.credential import Validity, validity_of
from ocm_async.multicluster.identity import NamedSecret, cluster_name, name_sources
from ocm_async.multicluster.marks import ADMIN_NAME
from ocm_async.multicluster.members import namespace_of
from ocm_async.multicluster.settings import DEFAULT_SECRET, Settings
from ocm_async.runtime import Caches, ConfigError, Context, Edit, Right, Source, may

KUBECONFIG_KEY = "admin-kubeconfig"
RENEWED = ".renewed"  # follows the name of the file, or of the key

_parsed = lru_cache(maxsize=1)(kubeconfig.from_secret)


class Route(NamedTuple):
    name: str  # this cluster's, on the admin cluster
    connection: Connection
    validity: Validity | None
    # A digest of the kubeconfig's own token. Empty if it has none that a renewed one could replace.
    lineage: bytes

    @property
    def namespace(self) -> str:
        return namespace_of(self.name)


def route_sources(settings: Settings) -> list[Source[Secret]]:
    secrets = [] if settings.admin_kubeconfig else [_place(settings)[0].source]
    return list(dict.fromkeys(name_sources(settings) + secrets))


def rights_to_store(settings: Settings) -> list[Right]:
    return [] if settings.admin_kubeconfig else may(_place(settings)[0].source, "patch")


async def route_to_admin(settings: Settings, caches: Caches) -> Route | None:
    """None means that this is not a managed cluster."""
    if file := settings.admin_kubeconfig:
        connection, renewed = await anyio.to_thread.run_sync(_from_file, file)
    elif found := await _from_secret(settings, caches):
        connection, renewed = found
    else:
        return None
    if (name := cluster_name(settings, caches)) == ADMIN_NAME:
        raise ConfigError(f"a managed cluster cannot be called {ADMIN_NAME}; set --cluster-name")
    own = connection.token
    lineage = hashlib.sha256(own).hexdigest().encode() if isinstance(own, bytes) else b""
    match renewed.split():
        case [replaced, token] if replaced == lineage:
            connection = replace(connection, token=token)
    return Route(name, connection, await anyio.to_thread.run_sync(validity_of, connection), lineage)


def why_not_storable(settings: Settings, caches: Caches) -> str:
    """What keeps a renewed token from being stored, if anything."""
    if file := settings.admin_kubeconfig:
        writable = os.access(_beside(file).parent, os.W_OK)
        return "" if writable else f"the folder of {file} is not writable"
    secret = _place(settings)[0].find(caches)
    return f"Secret {secret.key} is immutable" if secret and secret.immutable else ""


async def store_token(token: str, route: Route, settings: Settings, ctx: Context) -> None:
    """The link then finds it there, as it would after a restart."""
    if obstacle := why_not_storable(settings, ctx):
        raise ConfigError(f"cannot store a renewed token: {obstacle}")
    content = b"%s %s\n" % (route.lineage, token.encode())
    if file := settings.admin_kubeconfig:
        await anyio.to_thread.run_sync(_write, _beside(file), content)
        return
    place, key = _place(settings)

    def edit(secret: Secret) -> Secret:
        return replace(secret, data={**secret.data, key + RENEWED: to_base64(content)})

    if secret := place.find(ctx):
        await ctx.converge(Edit(place.source, secret, edit, "keeps the renewed token"))


def _place(settings: Settings) -> tuple[NamedSecret, str]:
    namespace, name, *key = settings.admin_kubeconfig_secret.split("/")
    return NamedSecret(namespace, name), key[0] if key else KUBECONFIG_KEY


def _beside(file: str) -> Path:
    return Path(file + RENEWED).expanduser()


def _from_file(file: str) -> tuple[Connection, bytes]:
    try:
        connection = kubeconfig.load(file)
    except ConfigError as error:
        cause = str(error).rsplit("; ", 1)[0]  # the advice that follows is about other flags
        raise ConfigError(f"--admin-kubeconfig: {cause}") from None
    with suppress(OSError):
        return connection, _beside(file).read_bytes()
    return connection, b""


async def _from_secret(settings: Settings, caches: Caches) -> tuple[Connection, bytes] | None:
    place, key = _place(settings)
    secret = place.find(caches)
    if secret is None or secret.deleting:
        if str(place.key) == DEFAULT_SECRET:
            return None
        raise ConfigError(f"--admin-kubeconfig-secret: there is no Secret {place.key}")
    if not (content := secret.value(key)):
        raise ConfigError(f"Secret {place.key} has no {key}")
    try:
        return await anyio.to_thread.run_sync(_parsed, content), secret.value(key + RENEWED) or b""
    except ConfigError as error:
        raise ConfigError(f"the kubeconfig in Secret {place.key}: {error}") from None


def _write(file: Path, content: bytes) -> None:
    try:
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(file)
    except OSError as error:
        raise ConfigError(f"cannot store a renewed token in {file}: {error.strerror}") from None
