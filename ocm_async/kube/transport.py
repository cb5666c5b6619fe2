"""One HTTP exchange: credentials, capacity, a deadline, and the retries that are always safe."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode
from weakref import WeakValueDictionary

import aiohttp
from yarl import URL

from ocm_async import __version__, clock
from ocm_async.kube import errors
from ocm_async.kube.connection import Connection
from ocm_async.kube.credentials import Credentials, Identity
from ocm_async.kube.pool import Pool, Traffic

T = TypeVar("T")

FIELD_MANAGER = "ocm-async"  # the server takes it from the User-Agent
JSON = "application/json"
_MIB = 1024 * 1024
_ATTEMPTS_WHEN_THROTTLED = 4
# One namespace may use 1/4 of the connections. The workers' limit is for each controller, and
# seven controllers with --workers=40 would otherwise fill them all with writes that hang.
_NAMESPACE_SHARE = 4
_NO_TIMEOUT = aiohttp.ClientTimeout()  # ours also covers the wait for capacity

# Called just before a request is sent; it raises to stop it.
Fence = Callable[[], None]
# Told the method and the status code, or "<error>", of every attempt.
Observer = Callable[[str, str], None]


_acting_as: ContextVar[str] = ContextVar("acting_as", default="")


@contextlib.contextmanager
def impersonating(user: str) -> Iterator[None]:
    """The requests that this task sends within the block are made as that user."""
    token = _acting_as.set(user)
    try:
        yield
    finally:
        _acting_as.reset(token)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The timeouts, rates and sizes that bound one client."""

    request_timeout: float = 30.0
    watch_timeout: float = 60.0  # the server is asked to end a watch within this time
    watch_grace: float = 10.0  # and we give up on it this much later
    connections: int = 64
    qps: float = 0.0  # no cap: the server's 429s set the pace
    burst: int = 0  # requests that may go at once under `qps`; by default, two seconds' worth
    page_size: int = 500
    page_bytes: int = 4 * _MIB  # parsing holds the event loop, and takes several times the memory
    # JSON can spend six bytes on each byte of the 3 MiB that a server accepts.
    max_object_bytes: int = 32 * _MIB
    max_response_bytes: int = 1024 * _MIB


@dataclass(slots=True)
class Request:
    """One HTTP request to an API server."""

    method: str
    path: str
    parameters: Mapping[str, str] | None = None
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    traffic: Traffic = Traffic.REQUESTS
    fence: Fence | None = None
    timeout: float | None = None


class Transport:
    """Sends requests to one API server, within its `Limits`."""

    def __init__(self, connection: Connection, limits: Limits, observe: Observer | None) -> None:
        self._connection = connection
        self._limits = limits
        self._observe = observe
        self._credentials = Credentials(connection, limits.request_timeout)
        longest = max(limits.request_timeout, limits.watch_timeout + limits.watch_grace)
        self._pool = Pool(connection, longest)
        self._capacity = asyncio.Semaphore(limits.connections)
        self._per_namespace = WeakValueDictionary[str, asyncio.Semaphore]()
        self._next_request_at = 0.0
        self._server = str(URL(connection.server)).rstrip("/")
        self._headers = [
            ("User-Agent", f"{FIELD_MANAGER}/{__version__}"),
            ("Accept-Encoding", "identity"),  # gzip costs both ends more than it saves in a cluster
        ]

    async def close(self) -> None:
        await self._pool.close()

    async def send(
        self, request: Request, consume: Callable[[aiohttp.ClientResponse], Awaitable[T]]
    ) -> T:
        """Send a request. It is repeated only after 401 and 429, which mean that nothing was done.

        The same codes inside a stream are the caller's: only it knows how far the stream got.
        """
        # The Lease has too short a deadline to wait for a slow plugin.
        identity = await self._credentials.current(renew=request.traffic is not Traffic.LEASE)
        reloaded, throttled = False, 0
        while True:
            match await self._attempt(request, identity, consume):
                case errors.Unauthorized() as error if not reloaded:
                    renewed = await self._credentials.after_rejection(identity)
                    if renewed == identity:
                        raise error
                    identity, reloaded = renewed, True
                case errors.Throttled() as error:
                    throttled += 1
                    too_long = error.retry_after > self._limits.request_timeout
                    if too_long or throttled == _ATTEMPTS_WHEN_THROTTLED:
                        raise error
                    await clock.sleep(error.retry_after)
                case errors.ApiError() as error:
                    raise error
                case result:
                    return result

    async def read(self, response: aiohttp.ClientResponse, most_bytes: int | None = None) -> bytes:
        chunks, size, most_bytes = [], 0, most_bytes or self._limits.max_response_bytes
        while chunk := await response.content.readany():
            chunks.append(chunk)
            size += len(chunk)
            if size > most_bytes:
                raise errors.TooLarge(f"a reply from {self._server} is over {most_bytes} bytes")
        return b"".join(chunks)

    async def _attempt(
        self,
        request: Request,
        identity: Identity,
        consume: Callable[[aiohttp.ClientResponse], Awaitable[T]],
    ) -> T | errors.ApiError:
        """Returns a refusal that came as the HTTP status, and raises any other failure."""
        shared = request.traffic is Traffic.REQUESTS
        if shared and self._limits.qps:
            await self._throttle()
        seconds = request.timeout or self._limits.request_timeout
        capacity = self._capacity if shared else contextlib.nullcontext()
        namespace = request.path.partition("/namespaces/")[2].partition("/")[0] if shared else ""
        quota = asyncio.Semaphore(max(1, self._limits.connections // _NAMESPACE_SHARE))
        share = self._per_namespace.setdefault(namespace, quota) if namespace else quota
        session = await self._pool.session(request.traffic, identity.tls)
        code = "<error>"
        try:
            # Every request pays for its deadline, and this one costs less than anyio's.
            async with (
                asyncio.timeout(seconds),
                share,
                capacity,
                await self._open(session, request, identity) as response,
            ):
                code = str(response.status)
                if 200 <= response.status < 300:
                    return await consume(response)
                wait = response.headers.get("Retry-After", "")
                return errors.from_response(response.status, await self.read(response), wait)
        except TimeoutError:
            raise errors.Unavailable(f"{self._server} gave no answer in {seconds:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise errors.Unavailable(f"cannot reach {self._server}: {_cause(error)}") from None
        finally:
            if self._observe:
                self._observe(request.method, code)

    async def _open(
        self, session: aiohttp.ClientSession, request: Request, identity: Identity
    ) -> aiohttp.ClientResponse:
        user = _acting_as.get()
        acting_as = [("Impersonate-User", user)] if user else self._connection.impersonate
        headers = [*self._headers, *acting_as, ("Accept", request.accept)]
        if request.body is not None:
            headers.append(("Content-Type", request.content_type))
        if identity.token:
            headers.append(("Authorization", f"Bearer {identity.token}"))
        query = f"?{urlencode(request.parameters)}" if request.parameters else ""
        if request.fence:
            request.fence()
        return await session.request(
            request.method,
            URL(f"{self._server}{request.path}{query}", encoded=True),
            data=request.body,
            headers=headers,
            allow_redirects=False,
            proxy=self._connection.proxy,
            server_hostname=self._connection.server_name if self._connection.encrypted else None,
            timeout=_NO_TIMEOUT,
        )

    async def _throttle(self) -> None:
        now = clock.monotonic()
        # Unused tokens may be spent at once, as client-go's burst allows.
        saved = self._limits.burst / self._limits.qps or 2
        self._next_request_at = max(self._next_request_at, now - saved) + 1 / self._limits.qps
        await clock.sleep(max(0.0, self._next_request_at - now))


def _cause(error: Exception) -> str:
    """aiohttp's own texts can quote a proxy's URL, password included, or a stranger's reply."""
    match error:
        case aiohttp.ClientConnectorCertificateError(certificate_error=cause):
            return f"its certificate is not trusted ({getattr(cause, 'verify_message', cause)})"
        case aiohttp.ClientHttpProxyError(status=status):
            return f"the proxy answered HTTP {status}"
        case aiohttp.ClientProxyConnectionError():
            return "the proxy does not accept connections"
        case aiohttp.ClientConnectorError(os_error=ConnectionRefusedError()):
            return "connection refused"
        case aiohttp.ClientConnectorError(os_error=cause):
            return cause.strerror or type(cause).__name__
        case aiohttp.ClientResponseError():
            return "its reply is not HTTP"
    return "the connection was lost"
