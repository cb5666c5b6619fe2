"""Serve /healthz, /readyz and /metrics."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

import anyio
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from ocm_async.kube.errors import ConfigError
from ocm_async.runtime.settings import split_address


class Check(NamedTuple):
    """One line of /readyz."""

    name: str
    ready: bool
    detail: str


@asynccontextmanager
async def serving(
    address: str, checks: Callable[[], list[Check]], registry: CollectorRegistry
) -> AsyncIterator[str]:
    """Serve the endpoints, and yield the HOST:PORT in use, since `address` may give port 0."""

    async def healthz(request: web.Request) -> web.Response:
        # A task that dies ends the process, so an event loop that answers is all there is to test.
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        found = checks()
        ready = all(check.ready for check in found)
        shown = [check for check in found if "verbose" in request.query or not check.ready]
        lines = [f"[{'+' if each.ready else '-'}]{each.name}: {each.detail}\n" for each in shown]
        text = "".join(lines) + ("ok\n" if ready else "not ready\n")
        return web.Response(text=text, status=200 if ready else 503)

    async def metrics(request: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(registry), headers=headers)

    application = web.Application()
    application.add_routes(
        [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)]
    )
    server = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await server.setup()
    try:
        try:
            await web.TCPSite(server, *split_address(address)).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise ConfigError(
                f"cannot listen on {address}: {cause}; choose another with --http-address"
            ) from None
        host, port = server.addresses[0][:2]
        yield f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    finally:
        with anyio.CancelScope(shield=True):
            await server.cleanup()
