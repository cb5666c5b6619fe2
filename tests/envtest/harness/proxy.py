"""A TLS proxy on loopback in front of a real API server. It records requests and injects faults.

A fault applies to requests whose "VERB path" matches a regular expression. The verbs are LIST,
WATCH, GET, POST, PUT, PATCH and DELETE, as in "POST .*/roles$". A list that looks up one object, to
check for a restore, is a SAMPLE.
"""

import asyncio
import math
import re
import ssl
import time
import weakref
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
import orjson
from aiohttp import web
from yarl import URL

from ocm_async.sandbox.processes import free_port

_FORWARDED = ("Authorization", "Accept", "Content-Type", "User-Agent", "Impersonate-User")
_COLLECTION = re.compile(r"/(api|apis/[^/]+)/[^/]+(/namespaces/[^/]+)?/[^/]+")
_WRITES = ("POST", "PUT", "PATCH", "DELETE")


@dataclass
class Seen:
    verb: str
    path: str
    query: dict
    body: dict | None
    authorization: str | None
    at: float = field(default_factory=time.monotonic)
    status: int | None = None  # None until it is answered

    def __str__(self):
        return f"{self.verb} {self.path}"


@dataclass(eq=False)
class Fault:
    pattern: str
    act: object
    times: float
    when: object = None  # a further test of the Seen request
    hits: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def applies_to(self, seen):
        live = self.hits < self.times and not self.ended.is_set()
        return live and re.match(self.pattern, str(seen)) and (not self.when or self.when(seen))

    def end(self):
        """Stop injecting it, and let held requests go on."""
        self.ended.set()


class Proxy:
    def __init__(self, plane, host="127.0.0.1"):
        self.plane = plane
        self.host, self.port = host, free_port()
        self.url = f"https://[{host}]:{self.port}" if ":" in host else f"https://{host}:{self.port}"
        self.requests = []
        self._faults = []
        self._delays = []
        self._open = {}  # each request under way, with its transport
        self._handlers = weakref.WeakSet()

    def seen(self, pattern):
        return [seen for seen in self.requests if re.match(pattern, str(seen))]

    def writes(self):
        """Without those to Leases and Events, access reviews and dry runs."""
        return [
            seen
            for seen in self.requests
            if seen.verb in _WRITES
            and "dryRun" not in seen.query
            and not re.search(r"/(leases|events|selfsubjectaccessreviews)(/|$)", seen.path)
        ]

    def inject(self, pattern, act, times=math.inf, when=None):
        """`act(request, seen)` returns a response, or None to let the request through."""
        self._faults.append(fault := Fault(pattern, act, times, when))
        return fault

    def fail(self, pattern, status, *, message="injected", text=None, headers=None, **options):
        """Answer with a Status object, or with plain `text` as a load balancer would."""

        async def act(request, seen):
            if text is not None:
                return web.Response(status=status, text=text, headers=headers)
            body = {"kind": "Status", "code": status, "message": message}
            return web.json_response(body, status=status, headers=headers)

        return self.inject(pattern, act, **options)

    def hang(self, pattern, **options):
        """Hold requests until the fault ends. They then go on, even if their sender gave up."""

        async def act(request, seen):
            await fault.ended.wait()

        fault = self.inject(pattern, act, **options)
        return fault

    def lose_reply(self, pattern, **options):
        """Let the request take effect, then drop the connection."""

        async def act(request, seen):
            response = await self._forward(request, seen)
            _abort(request.transport)
            return response

        return self.inject(pattern, act, **options)

    @contextmanager
    def delaying_watches(self, pattern="WATCH", when=None):
        """Keep matching watches open, but forward nothing until the block ends."""
        self._delays.append(delay := Fault(pattern, None, math.inf, when))
        try:
            yield
        finally:
            delay.end()

    def cut(self, pattern="WATCH"):
        """Drop the connections of matching requests that are under way."""
        for seen, transport in list(self._open.values()):
            if re.match(pattern, str(seen)):
                _abort(transport)

    @contextmanager
    def outage(self):
        """Drop every connection, old and new, until the block ends."""

        async def act(request, seen):
            _abort(request.transport)
            return web.Response(status=503)

        fault = self.inject("", act)
        self.cut("")
        try:
            yield
        finally:
            fault.end()

    @asynccontextmanager
    async def running(self):
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(self.plane.certificate, self.plane.key)
        trusting = ssl.create_default_context(cafile=self.plane.authority.file)
        trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT
        application = web.Application(client_max_size=64 << 20)
        application.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.01)
        connector = aiohttp.TCPConnector(ssl=trusting, limit=0)
        timeout = aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as self._session:
            await runner.setup()
            await web.TCPSite(runner, self.host, self.port, ssl_context=serving).start()
            try:
                yield self
            finally:
                self.cut("")
                for handler in list(self._handlers):  # a watch would wait for its next event
                    handler.cancel()
                await runner.cleanup()

    async def _handle(self, request):
        self._handlers.add(asyncio.current_task())
        body = await request.read()
        verb = request.method
        if verb == "GET" and request.query.get("watch"):
            verb = "WATCH"
        elif verb == "GET" and _COLLECTION.fullmatch(request.path):
            verb = "SAMPLE" if request.query.get("limit") == "1" else "LIST"
        parsed = orjson.loads(body) if body else None
        seen = Seen(
            verb, request.path, dict(request.query), parsed, request.headers.get("Authorization")
        )
        self.requests.append(seen)
        self._open[id(seen)] = seen, request.transport
        try:
            response = await self._answer(request, seen)
            seen.status = response.status
            return response
        finally:
            del self._open[id(seen)]

    async def _answer(self, request, seen):
        for fault in list(self._faults):
            if fault.applies_to(seen):
                fault.hits += 1
                if (response := await fault.act(request, seen)) is not None:
                    return response
        return await self._forward(request, seen)

    async def _forward(self, request, seen):
        url = URL(self.plane.url + request.raw_path, encoded=True)
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        headers["Accept-Encoding"] = "identity"
        data = await request.read() or None
        with suppress(aiohttp.ClientError, ConnectionError):
            async with self._session.request(
                request.method, url, headers=headers, data=data
            ) as reply:
                seen.status = reply.status
                kept = {
                    n: reply.headers[n]
                    for n in ("Content-Type", "Retry-After")
                    if n in reply.headers
                }
                if seen.verb != "WATCH" or reply.status != 200:
                    return web.Response(status=reply.status, body=await reply.read(), headers=kept)
                stream = web.StreamResponse(headers=kept)
                await stream.prepare(request)
                async for chunk in reply.content.iter_any():
                    await self._wait_for_delays(seen)
                    await stream.write(chunk)
                await self._wait_for_delays(seen)
                return stream
        _abort(request.transport)
        return web.Response(status=502)

    async def _wait_for_delays(self, seen):
        for delay in self._delays:
            if delay.applies_to(seen):
                await delay.ended.wait()


def _abort(transport):
    if transport is not None:
        transport.abort()
