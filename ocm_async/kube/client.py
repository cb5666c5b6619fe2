"""The verbs of the Kubernetes API, on plain JSON."""

import random
from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

import aiohttp
import anyio

from ocm_async.kube import wire
from ocm_async.kube.connection import Connection
from ocm_async.kube.errors import Unavailable
from ocm_async.kube.pool import Lane
from ocm_async.kube.resource import Json, Resource, Selection
from ocm_async.kube.transport import JSON, Fence, Limits, Observer, Request, Transport
from ocm_async.kube.watch import OnEvent, read_events

_MERGE_PATCH = "application/merge-patch+json"
_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"


class Page(NamedTuple):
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
        self.limits = limits or Limits()
        self._transport = Transport(connection, self.limits, observe)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._transport.close()

    async def text(self, path: str) -> str:
        reply = await self._transport.send(Request("GET", path, accept="*/*"), self._transport.read)
        return reply.decode()

    async def get(self, path: str, *, lane: Lane = Lane.REQUESTS) -> Json:
        return await self._json(Request("GET", path, lane=lane))

    async def post(
        self,
        path: str,
        body: Json,
        *,
        dry_run: bool = False,
        lane: Lane = Lane.REQUESTS,
        fence: Fence | None = None,
    ) -> Json:
        parameters = {"dryRun": "All"} if dry_run else None
        request = Request("POST", path, parameters, wire.dump(body), lane=lane, fence=fence)
        return await self._json(request)

    async def put(
        self, path: str, body: Json, *, lane: Lane = Lane.REQUESTS, fence: Fence | None = None
    ) -> Json:
        request = Request("PUT", path, body=wire.dump(body), lane=lane, fence=fence)
        return await self._json(request)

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
        parameters = selection.parameters()
        if paged:
            parameters["limit"] = str(self.limits.page_size)
        if continue_token:
            parameters["continue"] = continue_token
        accept = _METADATA_LIST if selection.metadata_only else JSON
        request = Request(
            "GET", resource.collection(selection.namespace), parameters, accept=accept
        )
        reply = await self._transport.send(request, self._transport.read)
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
    ) -> None:
        """Deliver events after `version` until the server ends the stream, as it routinely does."""
        seconds = max(1, round(self.limits.watch_timeout * random.uniform(0.75, 1)))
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
            lane=Lane.WATCHES,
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
