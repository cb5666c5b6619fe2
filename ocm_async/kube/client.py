"""The verbs of the Kubernetes API, on plain JSON."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import aiohttp
import anyio

from ocm_async import clock
from ocm_async.kube import wire
from ocm_async.kube.connection import Connection
from ocm_async.kube.errors import TooLarge, Unavailable
from ocm_async.kube.pool import Traffic
from ocm_async.kube.resource import Json, Resource, Selection
from ocm_async.kube.transport import JSON, Fence, Limits, Observer, Request, Transport
from ocm_async.kube.watch import OnEvent, read_events

_MERGE_PATCH = "application/merge-patch+json"
_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"

_SMALLEST_PAGE = 2  # objects
_PAGES_FROM_CACHE = 4  # it answers in one piece, which may be as large as this many
ANY_VERSION = "0"  # asks for whatever the server's own cache holds


class Sample(NamedTuple):
    """The server's etcd revision, and one object's resourceVersion at that revision."""

    revision: str  # of the whole store
    version: str | None  # of the one object, or None if it is absent


class Page(NamedTuple):
    """One page of a list."""

    items: list[Json]
    version: str
    continue_token: str
    size: int  # bytes of JSON


class Client:
    """A connection to one cluster. Use it as an async context manager."""

    def __init__(
        self, connection: Connection, limits: Limits | None = None, observe: Observer | None = None
    ) -> None:
        self.server = connection.server
        self.context = connection.context
        self.limits = limits or Limits()
        self._transport = Transport(connection, self.limits, observe)
        self._page_sizes: dict[tuple[Resource, Selection], int] = {}  # where less than the limit

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._transport.close()

    async def text(self, path: str) -> str:
        reply = await self._transport.send(Request("GET", path, accept="*/*"), self._transport.read)
        return reply.decode()

    async def get(self, path: str, *, traffic: Traffic = Traffic.REQUESTS) -> Json:
        return await self._json(Request("GET", path, traffic=traffic))

    async def post(
        self,
        path: str,
        body: Json,
        *,
        dry_run: bool = False,
        traffic: Traffic = Traffic.REQUESTS,
        fence: Fence | None = None,
    ) -> Json:
        parameters = {"dryRun": "All"} if dry_run else None
        request = Request("POST", path, parameters, wire.dump(body), traffic=traffic, fence=fence)
        return await self._json(request)

    async def put(
        self,
        path: str,
        body: Json,
        *,
        traffic: Traffic = Traffic.REQUESTS,
        fence: Fence | None = None,
    ) -> Json:
        request = Request("PUT", path, body=wire.dump(body), traffic=traffic, fence=fence)
        return await self._json(request)

    async def try_out(self, method: str, path: str, body: Json) -> Json:
        """Send a server-side dry run with strict validation, so a misspelt field is refused."""
        parameters = {"dryRun": "All", "fieldValidation": "Strict"}
        content_type = _MERGE_PATCH if method == "PATCH" else JSON
        return await self._json(Request(method, path, parameters, wire.dump(body), content_type))

    async def patch(self, path: str, patch: Json, *, fence: Fence | None = None) -> Json:
        """Send a JSON merge patch, the one kind that built-in and custom resources both take."""
        body = wire.dump(patch)
        return await self._json(Request("PATCH", path, None, body, _MERGE_PATCH, fence=fence))

    async def delete(
        self, path: str, options: Json | None = None, *, fence: Fence | None = None
    ) -> Json:
        body = wire.dump({"kind": "DeleteOptions", "apiVersion": "v1", **(options or {})})
        return await self._json(Request("DELETE", path, body=body, fence=fence))

    async def list_page(
        self, resource: Resource, selection: Selection, continue_token: str = "", paged: bool = True
    ) -> Page:
        """One page of an up-to-date list. Only an empty `continue_token` marks the last."""
        parameters = {"limit": str(self.limits.page_size)} if paged else {}
        if continue_token:
            parameters["continue"] = continue_token
        return self._page(resource, await self._fetch(resource, selection, parameters))

    async def pages(
        self, resource: Resource, selection: Selection, *, may_lag: bool = False
    ) -> AsyncIterator[Page]:
        """A whole list, in pages of at most `page_bytes`. Each is emptied when the next is due.

        A server counts objects, not bytes. So a page that grows too large is given up and asked
        for again with fewer, and each page's objects set the count for the next.
        The server works on the next page while the caller works on this one.
        With `may_lag`, the server may answer from its own cache.
        """
        most = self.limits.page_size
        count = self._page_sizes.get((resource, selection), most)
        start = {"resourceVersion": ANY_VERSION} if may_lag else {}
        page = self._page(resource, await self._fetch_page(resource, selection, start, count))
        while page.continue_token:
            if page.items:
                fitting = len(page.items) * self.limits.page_bytes // 2 // page.size
                count = min(most, max(_SMALLEST_PAGE, fitting))
            start = {"continue": page.continue_token}
            # Not in a task group, since a generator must not yield inside one.
            upcoming = asyncio.create_task(self._fetch_page(resource, selection, start, count))
            try:
                yield page
                page.items.clear()
                page = self._page(resource, await upcoming)
            finally:
                upcoming.cancel()
        yield page
        page.items.clear()

    async def _fetch_page(
        self, resource: Resource, selection: Selection, start: dict[str, str], count: int
    ) -> bytes:
        """Return the page unparsed, which takes a fraction of the memory."""
        while count > _SMALLEST_PAGE:
            worth = _PAGES_FROM_CACHE if "resourceVersion" in start else 1
            bound = worth * self.limits.page_bytes
            with suppress(TooLarge):
                return await self._fetch(resource, selection, start | {"limit": str(count)}, bound)
            start.pop("resourceVersion", None)  # the server's cache ignores the limit
            count = self._page_sizes[resource, selection] = max(_SMALLEST_PAGE, count // 32)
        return await self._fetch(resource, selection, start | {"limit": str(count)})

    async def sample(self, resource: Resource, selection: Selection, at: str = "") -> Sample:
        """Look up the one object that `selection` names: now, or at exactly the revision `at`."""
        parameters = {"limit": "1"}
        if at:
            parameters["resourceVersion"] = at
        if at not in ("", ANY_VERSION):
            parameters["resourceVersionMatch"] = "Exact"
        reply = await self._fetch(resource, replace(selection, metadata_only=True), parameters)
        page = self._page(resource, reply)
        versions = (body["metadata"]["resourceVersion"] for body in page.items)
        return Sample(page.version, next(versions, None))

    async def _fetch(
        self,
        resource: Resource,
        selection: Selection,
        parameters: dict[str, str],
        most_bytes: int | None = None,
    ) -> bytes:
        request = Request(
            "GET",
            resource.collection(selection.namespace),
            selection.parameters() | parameters,
            accept=_METADATA_LIST if selection.metadata_only else JSON,
        )
        read = partial(self._transport.read, most_bytes=most_bytes)
        return await self._transport.send(request, read)

    def _page(self, resource: Resource, reply: bytes) -> Page:
        body = self._parse(reply)
        match body:
            case {"items": list() | None as items, "metadata": {"resourceVersion": str(version)}}:
                if version and all(map(wire.is_object, items or ())):
                    token = str(body["metadata"].get("continue") or "")
                    return Page(items or [], version, token, len(reply))
        # Taking anything else for an empty list would read as "every object is gone".
        raise Unavailable(f"the reply from {self.server} is not a list of {resource}")

    async def watch(
        self,
        resource: Resource,
        selection: Selection,
        version: str,
        on_open: Callable[[], None],
        on_event: OnEvent,
        most_seconds: float = math.inf,
    ) -> None:
        """Deliver events after `version` until the server ends the stream, as it routinely does."""
        longest = min(self.limits.watch_timeout, most_seconds)
        seconds = max(1, round(longest * clock.uniform(0.75, 1)))
        parameters: Mapping[str, str] = selection.parameters() | {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }

        async def consume(response: aiohttp.ClientResponse) -> None:
            on_open()
            await read_events(response.content.iter_any(), on_event, self.limits.max_response_bytes)

        request = Request(
            "GET",
            resource.collection(selection.namespace),
            parameters,
            accept=_METADATA if selection.metadata_only else JSON,
            traffic=Traffic.WATCHES,
            timeout=seconds + self.limits.watch_grace,
        )
        await self._transport.send(request, consume)

    async def _json(self, request: Request) -> Json:
        return self._parse(await self._transport.send(request, self._transport.read))

    def _parse(self, reply: bytes) -> Json:
        body = wire.load(reply)
        if not isinstance(body, dict):
            raise Unavailable(f"the reply from {self.server} is not a JSON object")
        return body
