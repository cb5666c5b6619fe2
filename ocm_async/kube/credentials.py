"""Keep a connection's token and certificates current while files rotate and plugins expire."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import structlog

from ocm_async import clock
from ocm_async.kube.connection import Connection, Material
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.exec_plugin import ExecCredential, run_plugin

log = structlog.get_logger()

_REREAD_SECONDS = 10.0
_RETRY_SECONDS = 1.0
_RENEW_AT = 0.8  # of the lifetime of a plugin's credential


@dataclass(frozen=True, repr=False)
class Tls:
    """A CA bundle, a client certificate and its key, as PEM."""

    authority: bytes | None
    certificate: bytes | None
    key: bytes | None


@dataclass(frozen=True)
class Identity:
    """The token and TLS material that a request is sent with."""

    token: str | None = field(repr=False)
    tls: Tls


class Credentials:
    """Loads a connection's `Identity`, and reloads it when it is stale or rejected."""

    def __init__(self, connection: Connection, plugin_timeout: float) -> None:
        self._connection = connection
        self._plugin_timeout = plugin_timeout
        self._lock = anyio.Lock()
        self._identity: Identity | None = None
        self._stale_at = -math.inf
        self._has_read_token = False
        self._issued: ExecCredential | None = None
        self._issued_stale_at = -math.inf

    async def current(self, renew: bool = True) -> Identity:
        """Return the identity. While one caller renews it, the others use the old one."""
        identity = self._identity
        due = renew and clock.monotonic() >= self._stale_at and not self._lock.locked()
        if identity is not None and not due:
            return identity
        return await self._replace(identity)

    async def after_rejection(self, rejected: Identity) -> Identity:
        """Reload after a 401. Callers that were refused together share one reload."""
        if self._identity is rejected:
            self._issued_stale_at = -math.inf
        return await self._replace(rejected)

    async def _replace(self, old: Identity | None) -> Identity:
        async with self._lock:
            if self._identity is not None and self._identity is not old:
                return self._identity
            try:
                self._identity = await self._load()
                self._stale_at = min(clock.monotonic() + _REREAD_SECONDS, self._issued_stale_at)
            except ConfigError as error:
                if old is None:
                    raise
                log.warning("keeping the current credentials", error=str(error))
                # A new object tells those who wait for the lock that this attempt was theirs too.
                self._identity = Identity(old.token, old.tls)
                self._stale_at = clock.monotonic() + _RETRY_SECONDS
            return self._identity

    async def _load(self) -> Identity:
        connection = self._connection
        authority = await _read(connection.authority)
        if not connection.encrypted:
            self._issued_stale_at = math.inf
            return Identity(None, Tls(authority, None, None))  # credentials never travel in clear
        token = await self._read_token()
        certificate, key = await _read(connection.certificate), await _read(connection.key)
        if issued := await self._from_plugin(authority):
            token = issued.token.encode() if issued.token else token
            if issued.certificate and issued.key:
                certificate, key = issued.certificate.encode(), issued.key.encode()
        return Identity(_header_safe(token), Tls(authority, certificate, key))

    async def _read_token(self) -> bytes | None:
        spare = self._connection.spare_token
        try:
            token = await _read(self._connection.token)
        except ConfigError:
            if spare is None or self._has_read_token:
                raise  # the last token that was read stays in use
            return spare
        self._has_read_token = bool(token and token.strip())
        return token if self._has_read_token else spare

    async def _from_plugin(self, authority: bytes | None) -> ExecCredential | None:
        if clock.monotonic() >= self._issued_stale_at:
            if plugin := self._connection.plugin:
                self._issued = await run_plugin(plugin, authority, self._plugin_timeout)
            lifetime = math.inf
            if self._issued and self._issued.expires:
                lifetime = (self._issued.expires - clock.now()).total_seconds()
            self._issued_stale_at = clock.monotonic() + max(lifetime * _RENEW_AT, _RETRY_SECONDS)
        return self._issued


async def _read(material: Material) -> bytes | None:
    if not isinstance(material, Path):
        return material
    try:
        return await anyio.Path(material).read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read {material}: {error.strerror}") from None


def _header_safe(token: bytes | None) -> str | None:
    text = (token or b"").strip().decode(errors="replace")
    if not (text.isascii() and text.isprintable()):
        raise ConfigError("the bearer token holds characters that HTTP does not allow")
    return text or None
