"""The Kubernetes API over a `Store`. It stands in for the HTTP session, below `kube.transport`."""

import asyncio
import re
from collections import deque
from contextlib import contextmanager
from contextvars import Context
from functools import lru_cache
from unittest import mock

import aiohttp
import orjson

from ocm_async.kube import transport
from tests.sim.store import KINDS, Refusal, key_of

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))(?:/(?P<version>v\w+))?"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/.))?"
    r"(?:/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?P<status>/status)?)?)?"
)
_BY_PLURAL = {(kind.group, kind.plural): kind for kind in KINDS.values()}


class Reply:
    """What `Transport` reads of an aiohttp response."""

    def __init__(self, status, body=None):
        self.status, self.headers, self.content = status, {}, self
        self._unread = orjson.dumps(body)

    async def readany(self):
        chunk, self._unread = self._unread, b""
        return chunk

    def close(self):
        pass

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.close()


class Link:
    """One client's way to the server. `fault` is asked about each write, by its kind."""

    def __init__(self, store, name, latency=lambda: 0.002):
        self.name = name
        self.up = True
        self.fault = lambda kind: None  # or "refused", "delayed" or "stored, but answered with 500"
        self._store = store
        self._latency = latency

    async def session(self, lane, tls):
        return self

    async def close(self):
        pass

    async def request(self, method, url, *, data, headers, **options):
        if not self.up:
            raise aiohttp.ClientConnectionError
        route = _route(url.path)
        kind = route and _BY_PLURAL.get((route["group"], route["plural"]))
        fault = self.fault(kind.name) if kind and method != "GET" else None
        loop = asyncio.get_running_loop()
        answered = loop.create_future()

        def arrive():
            """The server acts on it even if its client has given up or died."""
            if fault != "refused":
                reply = self._serve(method, route, kind, url.query, data, dict(headers)["Accept"])
            if fault not in (None, "delayed"):
                reply = Reply(500, Refusal(500, "InternalError").status)
            if answered.cancelled():
                reply.close()
            else:
                answered.set_result(reply)

        _at_the_server(loop, 40 if fault == "delayed" else self._latency(), arrive)
        return await answered

    def _serve(self, method, route, kind, query, data, accept):
        try:
            if kind is None:
                return Reply(200, _discovery(route))
            shape = _metadata_of if "PartialObjectMetadata" in accept else lambda body: body
            if method != "GET":
                return Reply(200, self._write(method, kind, route, orjson.loads(data)))
            if route["name"]:
                found = self._store.get(kind.name, (route["namespace"], route["name"]))
                if found is None:
                    raise Refusal(404, "NotFound", route["name"])
                return Reply(200, found)
            selects = _selector(
                route["namespace"], query.get("labelSelector"), query.get("fieldSelector")
            )
            if "watch" in query:
                watch = _Watch(self._store, kind.name, selects, shape, self._latency())
                return watch.start(int(query["resourceVersion"]), int(query["timeoutSeconds"]))
            return Reply(200, self._list(kind, query, selects, shape))
        except Refusal as refusal:
            return Reply(refusal.status["code"], refusal.status)

    def _write(self, method, kind, route, body):
        store, key, status = self._store, (route["namespace"], route["name"]), bool(route["status"])
        if method == "PATCH":
            return store.patch(kind.name, key, body, status, self.name)
        if method == "DELETE":
            orphan = body.get("propagationPolicy") == "Orphan"
            kept = store.delete(kind.name, key, body.get("preconditions"), orphan, self.name)
            return kept or {"kind": "Status", "status": "Success", "metadata": {}}
        body["metadata"]["namespace"] = route["namespace"]
        if method == "PUT":
            return store.replace(kind.name, body, status, self.name)
        return store.create(kind.name, body, self.name)

    def _list(self, kind, query, selects, shape):
        exact = query.get("resourceVersionMatch") == "Exact"
        at, _, start = query.get("continue", query["resourceVersion"] if exact else "").partition(
            "/"
        )
        revision, start = int(at or self._store.revision), int(start or 0)
        found = [it for it in self._store.all(kind.name, int(at) if at else None) if selects(it)]
        end = start + int(query.get("limit", len(found)))
        metadata = {"resourceVersion": str(revision)}
        metadata |= {"continue": f"{revision}/{end}"} if end < len(found) else {}
        return {"metadata": metadata, "items": [shape(it) for it in found[start:end]]}


class _Watch(Reply):
    """Each has a lag of its own, so that watches overtake each other."""

    def __init__(self, store, kind, selects, shape, lag):
        super().__init__(200)
        self._store, self._kind, self._selects, self._shape = store, kind, selects, shape
        self._lag = lag
        self._loop, self._lines, self._timer = asyncio.get_running_loop(), asyncio.Queue(), None
        self._unsent = deque()  # timers of the same moment fire in any order

    def start(self, version, seconds):
        try:
            for change in self._store.changes(self._kind, version):
                self._on_change(change)
        except Refusal as refusal:
            self._send("ERROR", refusal.status)
            return self
        self._store.listeners.append(self._on_change)
        self._timer = _at_the_server(self._loop, seconds, self._end)
        return self

    async def iter_any(self):
        while line := await self._lines.get():
            yield line

    def _on_change(self, change):
        if change.kind == self._kind:
            was, is_now = (it and self._selects(it) for it in (change.old, change.new))
            if is_now:
                self._send("MODIFIED" if was else "ADDED", self._shape(change.new))
            elif was:
                last = change.old["metadata"] | {"resourceVersion": str(change.revision)}
                self._send("DELETED", self._shape(change.old | {"metadata": last}))

    def _send(self, event, body):
        self._unsent.append(orjson.dumps({"type": event, "object": body}) + b"\n")
        _at_the_server(
            self._loop, self._lag, lambda: self._lines.put_nowait(self._unsent.popleft())
        )

    def _end(self):
        self._send("BOOKMARK", {"metadata": {"resourceVersion": str(self._store.revision)}})
        self.close()
        _at_the_server(self._loop, self._lag + 0.001, self._lines.put_nowait, b"")

    def close(self):
        if self._on_change in self._store.listeners:
            self._timer.cancel()
            self._store.listeners.remove(self._on_change)


@contextmanager
def linked(links):
    """Clients that are made within the block reach the link that their server's address names."""

    def pool(connection, longest_request):
        return links[connection.server.removeprefix("http://")]

    with mock.patch.object(transport, "Pool", pool):
        yield


def _at_the_server(loop, delay, callback, *arguments):
    """Outside the client's context, so that it goes on while the client is frozen."""
    return loop.call_later(delay, callback, *arguments, context=Context())


@lru_cache(maxsize=4096)
def _route(path):
    parts = _PATH.fullmatch(path)
    return parts and parts.groupdict("")


@lru_cache(maxsize=1024)
def _selector(namespace, labels, fields):
    terms = [term.partition("=") for term in labels.split(",")] if labels else []
    name = fields.removeprefix("metadata.name=") if fields else ""

    def selects(body):
        has = body["metadata"].get("labels", {})
        return all(
            wanted in ("", it) for wanted, it in zip((namespace, name), key_of(body), strict=True)
        ) and all(key in has and (not equals or has[key] == value) for key, equals, value in terms)

    return selects


def _metadata_of(body):
    return {
        "apiVersion": "meta.k8s.io/v1",
        "kind": "PartialObjectMetadata",
        "metadata": body["metadata"],
    }


def _discovery(route):
    kinds = [it for it in KINDS.values() if route and it.group == route["group"]]
    if not kinds or route["plural"]:
        raise Refusal(404, "NotFound")
    return {
        "versions": [{"version": it} for it in sorted({kind.version for kind in kinds})],
        "resources": [{"name": it.plural} for it in kinds if it.version == route["version"]],
    }
