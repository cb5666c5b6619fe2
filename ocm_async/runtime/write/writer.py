"""Send one change to the API server, with preconditions, and show its result in the cache."""

from collections.abc import Awaitable, Hashable
from contextlib import suppress
from typing import Generic

from ocm_async import clock
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import R
from ocm_async.kube.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Failure,
    NotFound,
    QuotaFull,
    Refused,
)
from ocm_async.kube.resource import Json
from ocm_async.kube.transport import Fence
from ocm_async.runtime.cache.cluster import Cluster, readable
from ocm_async.runtime.cache.overlay import Overlay
from ocm_async.runtime.intents import Action, Change
from ocm_async.runtime.source import Source
from ocm_async.runtime.write.additions import added_to

_SURVIVES_REPLACEMENT = ("name", "namespace", "labels", "annotations", "ownerReferences")
_QUOTA_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # seconds


class Writer(Generic[R]):
    """Sends changes to the objects of one source.

    `put` makes updates with a read and a full write, for credentials that may not patch.
    """

    def __init__(
        self, cluster: Cluster, source: Source[R], fence: Fence, put: bool = False
    ) -> None:
        self._cluster = cluster
        self.put = put
        self._body: Json | None = None  # as `read_for_put` found it
        self._refused: set[str] = set()  # versions
        self._client = cluster.client
        self._resource = cluster.resource(source.kind)
        self._source = source
        self._fence = fence
        informer = cluster.informer(source)
        self._overlay: Overlay[R] = informer.overlay if informer else Overlay()

    def identity(self, target: R) -> Hashable:
        """Equal for all writers of one object."""
        return self._cluster, self._source, target.key

    def newest(self, known: R) -> R:
        return self._cluster.newest(self._source, known)

    async def read_for_put(self, known: R) -> R:
        """The server's version. A write to it reuses the body, so a stale cache costs nothing."""
        try:
            self._body = await self._client.get(self._resource.path(*known.key))
        except NotFound as error:
            self._overlay.removed(known.key, known.uid)
            raise Conflict(409, error.message) from None
        return readable(self._source.kind, self._body)

    async def read_again(self, refused: R) -> R:
        """After a conflict. The watch has often delivered the other writer's version by now."""
        if self.put:
            return await self.read_for_put(refused)
        self._refused.add(refused.version)
        if (cached := self.newest(refused)).version not in self._refused:
            return cached
        if (live := await self._cluster.read(self._source.kind, refused.key)) is None:
            raise Conflict(409, f"{self._resource.kind} {refused.key} has gone")
        return live

    async def send(self, change: Change[R]) -> R | None:
        """Return the object as the server now has it, or None if it is gone."""
        try:
            stored = await self._cluster.window.run(change.target.key, lambda: self._send(change))
        except ApiError as error:
            error.conceal(await self._secret_values(change, error))
            raise
        if stored and change.after and self._source.matches(stored):
            known = self._overlay.additions
            if added := added_to(change.after, stored, known.get(stored.key, {})):
                known[stored.key] = added
        return stored

    async def _secret_values(self, change: Change[R], error: ApiError) -> list[str]:
        sides, kind = [change.before, change.after], self._source.kind
        may_be_trimmed = self._source.trim and kind.secret_paths and change.before
        if may_be_trimmed and not isinstance(error, Conflict):
            try:  # the server can quote what the cache left out
                sides.append(await self._cluster.read(kind, change.target.key))
            except Failure as unread:
                raise unread from None
        return [value for side in sides if side for value in side.secret_values()]

    async def _send(self, change: Change[R]) -> R | None:
        before, target, version = change.before, change.target, self._resource.api_version
        if before is None:
            body = target.required_on_create | codec.encode(target)
            return await self._create(target, codec.to_version(type(target), body, version))
        if change.action is Action.DELETE:
            return await self._delete(before, change.orphan)
        patch = codec.to_version(type(target), change.patch, version)
        if change.action is Action.REPLACE:
            return await self._replace(before, patch)
        return await self._update(before, patch)

    async def _create(self, wanted: R, body: Json) -> R | None:
        path = self._resource.collection(wanted.namespace)
        return await self._record(
            wanted, self._client.post(path, self._typed(body), fence=self._fence)
        )

    async def _update(self, before: R, patch: Json) -> R | None:
        if "status" in patch and len(patch) > 1:
            raise ValueError("one update cannot change both the status and the rest of an object")
        path = self._resource.path(*before.key, "status" if "status" in patch else "")
        try:
            if self.put:
                body = codec.apply_patch(await self._read_whole(before), patch)
                return await self._record(before, self._client.put(path, body, fence=self._fence))
            patch = patch | {"metadata": patch.get("metadata", {}) | _preconditions(before)}
            return await self._record(before, self._client.patch(path, patch, fence=self._fence))
        except NotFound as error:
            # A missing Role is reported as a missing RoleBinding of that name. Only a read tells.
            if (live := await self._cluster.read(self._source.kind, before.key)) is None:
                self._overlay.removed(before.key, before.uid)
            if live is None or live.uid != before.uid:
                raise Conflict(409, error.message) from None
            what = f"{self._resource.kind} {before.key}"
            raise Refused(404, f"{what} refers to an object that is missing: {error}") from None

    async def _delete(self, existing: R, orphan: bool = False) -> R | None:
        options: Json = {"preconditions": _preconditions(existing)}
        options |= {"propagationPolicy": "Orphan"} if orphan else {}
        path = self._resource.path(*existing.key)
        try:
            request = self._client.delete(path, options, fence=self._fence)
            return await self._record(existing, request, deleting=True)
        except NotFound:
            self._overlay.removed(existing.key, existing.uid)
            return None

    async def _replace(self, before: R, patch: Json) -> R | None:
        if before.deleting:
            raise Failure(f"{self._resource.kind} {before.key} is waiting for its finalizers")
        body = codec.apply_patch(await self._read_whole(before), patch)
        body["metadata"] = {
            key: value for key, value in body["metadata"].items() if key in _SURVIVES_REPLACEMENT
        }
        # The server validates before it looks at the quota or notices that the name is taken. So
        # the old object stays unless the new one would be accepted in its place.
        with suppress(AlreadyExists, QuotaFull):
            path = self._resource.collection(before.namespace)
            await self._client.post(path, body, dry_run=True, fence=self._fence)
        await self._delete(before)
        for seconds in _QUOTA_WAITS:  # a quota learns of a deletion a moment later
            with suppress(QuotaFull):
                return await self._create(before, body)
            await clock.sleep(seconds)
        return await self._create(before, body)

    async def _read_whole(self, before: R) -> Json:
        """A record is too slim to be the body of a full write."""
        body = self._body or await self._client.get(self._resource.path(*before.key))
        self._body = None
        if body["metadata"]["resourceVersion"] != before.version:
            raise Conflict(409, f"{self._resource.kind} {before.key} has changed")
        body["metadata"].pop("managedFields", None)  # the server keeps them if they are left out
        return body

    async def _record(
        self, target: R, request: Awaitable[Json], deleting: bool = False
    ) -> R | None:
        with self._overlay.writing(target.key) as write:
            reply = await request
        metadata = reply.get("metadata") or {}
        if (deleting or metadata.get("deletionTimestamp")) and not metadata.get("finalizers"):
            self._overlay.removed(target.key, target.uid)
            return None
        written = self.newest(target)  # if the watch was first, the reply is already decoded
        if written is target or written.version != metadata.get("resourceVersion"):
            written = self._source.as_cached(readable(self._source.kind, reply))
        if self._source.matches(written):
            self._overlay.wrote(write, written)
        else:
            self._overlay.removed(written.key, written.uid)
        return written

    def _typed(self, body: Json) -> Json:
        return body | {"apiVersion": self._resource.api_version, "kind": self._resource.kind}


def _preconditions(existing: R) -> Json:
    """Return the fields that make the server refuse a write from a stale cache or leader."""
    return {"uid": existing.uid, "resourceVersion": existing.version}
