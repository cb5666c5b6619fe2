"""Connection pools from kubernetes_asyncio, which are rebuilt when certificates change."""

import asyncio
import logging
import ssl
import tempfile
from enum import Enum
from pathlib import Path

import aiohttp
import anyio
import anyio.to_thread

from ocm_async import clock
from ocm_async.kube.connection import Connection
from ocm_async.kube.credentials import Tls
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.library import Configuration, RESTClientObject


class Traffic(Enum):
    """A class of requests. Each has its own pool, so stalled writes cannot starve the others."""

    REQUESTS = "requests"
    WATCHES = "watches"
    LEASE = "lease"


class Pool:
    """The HTTP sessions to one API server, one for each class of `Traffic`."""

    def __init__(self, connection: Connection, longest_request: float) -> None:
        self._connection = connection
        self._longest_request = longest_request
        self._opening = anyio.Lock()
        self._tls: Tls | None = None
        self._clients: dict[Traffic, RESTClientObject] = {}
        self._retired: list[tuple[float, RESTClientObject]] = []

    async def session(self, traffic: Traffic, tls: Tls) -> aiohttp.ClientSession:
        while self._retired and self._retired[0][0] < clock.monotonic():
            await self._retired.pop(0)[1].close()
        if tls is not self._tls or traffic not in self._clients:
            async with self._opening:
                await self._prepare(traffic, tls)
        session: aiohttp.ClientSession = self._clients[traffic].pool_manager
        return session

    async def _prepare(self, traffic: Traffic, tls: Tls) -> None:
        if tls != self._tls or traffic not in self._clients:
            loop = asyncio.get_running_loop()
            client = await anyio.to_thread.run_sync(_open_for, loop, self._connection, tls)
            if tls != self._tls:
                # Requests under way finish on the old connections.
                idle_at = clock.monotonic() + self._longest_request
                self._retired += [(idle_at, each) for each in self._clients.values()]
                self._clients = {}
            self._clients[traffic] = client
        self._tls = tls

    async def close(self) -> None:
        for client in [*self._clients.values(), *(client for _, client in self._retired)]:
            await client.close()


def _open_for(
    loop: asyncio.AbstractEventLoop, connection: Connection, tls: Tls
) -> RESTClientObject:
    """Runs in a thread, since a TLS context with the system's CAs takes 35 ms to build.

    RESTClientObject builds it together with a session, which only notes the running loop for later.
    It accepts no context and gives none back, so two private names are needed here.
    """
    asyncio._set_running_loop(loop)
    try:
        return _open(connection, tls)
    finally:
        asyncio._set_running_loop(None)


def _open(connection: Connection, tls: Tls) -> RESTClientObject:
    configuration = Configuration(host=connection.server)
    logging.getLogger("kubernetes_asyncio").setLevel(logging.INFO)  # DEBUG logs whole bodies
    configuration.verify_ssl = connection.verify
    configuration.disable_strict_ssl_verification = True  # old cluster CAs lack key identifiers
    configuration.trust_env = False  # the proxy is chosen once, and .netrc has no say
    configuration.connection_pool_maxsize = 0  # the transport sets the bounds
    try:
        # OpenSSL loads keys only from files, so they are on disk for just this long.
        with tempfile.TemporaryDirectory() as folder:
            configuration.ssl_ca_cert = _write(folder, "ca", tls.authority)
            configuration.cert_file = _write(folder, "certificate", tls.certificate)
            configuration.key_file = _write(folder, "key", tls.key)
            if tls.key and b"ENCRYPTED" in tls.key:  # OpenSSL would prompt for a passphrase
                raise ConfigError("the client key is encrypted; supply it without a passphrase")
            client = RESTClientObject(configuration)
            # As in Go, and in Python from 3.13 on, an intermediate CA may be the trusted one.
            context = client.pool_manager.connector._ssl  # type: ignore[union-attr]
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            return client
    except ssl.SSLError as error:
        raise ConfigError(
            f"the CA, client certificate or key is not usable PEM ({error.reason or 'bad format'})"
        ) from None
    except OSError as error:
        raise ConfigError(
            f"cannot load certificates ({error.strerror}); mount a writable temporary directory"
        ) from None


def _write(folder: str, name: str, content: bytes | None) -> str | None:
    if content is None:
        return None
    path = Path(folder, name)
    path.write_bytes(content)
    return str(path)
