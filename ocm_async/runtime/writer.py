"""Send one change to the API server, with preconditions, and show its result in the cache."""

from collections.abc import Awaitable
from contextlib import suppress
from typing import Generic

from ocm_async.apis import codec
from ocm_async.apis.record import R
from ocm_async.kube.errors import AlreadyExists, Conflict, Failure, NotFound
from ocm_async.kube.resource import Json
from ocm_async.kube.transport import Fence
from ocm_async.runtime.cluster import Cluster, readable
from ocm_async.runtime.intents import Action, Change
from ocm_async.runtime.mirror import Mirror
from ocm_async.runtime.source import Source

_SURVIVES_REPLACEMENT = ("name", "namespace", "labels", "annotations", "ownerReferences")


class Writer(Generic[R]):
    def __init__(self, cluster: Cluster, source: Source[R], fence: Fence) -> None:
        self._client = cluster.client
        self._resource = cluster.resource(source.kind)
        self._source = source
        self._fence = fence
        informer = cluster.informer(source)
        self._mirror: Mirror[R] = informer.mirror if informer else Mirror()

    async def send(self, change: Change[R], put: bool) -> R | None:
        """Return the object as the server now has it, or None if it is gone."""
        before, target = change.before, change.target
        if before is None:
            return await self._create(target, target.required_on_create | codec.encode(target))
        if change.action is Action.DELETE:
            return await self._delete(before)
        patch = codec.merge_patch(before, target)
        if change.action is Action.REPLACE:
            return await self._replace(before, patch)
        return await self._update(before, patch, put)

    async def _create(self, wanted: R, body: Json) -> R | None:
        path = self._resource.collection(wanted.namespace)
        return await self._record(
            wanted, self._client.post(path, self._typed(body), fence=self._fence)
        )

    async def _update(self, before: R, patch: Json, put: bool) -> R | None:
        if "status" in patch and len(patch) > 1:
            raise ValueError("one update cannot change both the status and the rest of an object")
        path = self._resource.path(*before.key, "status" if "status" in patch else "")
        try:
            if put:
                body = codec.apply_patch(await self._read_whole(before), patch)
                return await self._record(before, self._client.put(path, body, fence=self._fence))
            patch["metadata"] = patch.get("metadata", {}) | _preconditions(before)
            return await self._record(before, self._client.patch(path, patch, fence=self._fence))
        except NotFound as error:
            self._mirror.removed(before.key, before.uid)
            raise Conflict(409, error.message) from None

    async def _delete(self, existing: R) -> R | None:
        options = {"preconditions": _preconditions(existing)}
        path = self._resource.path(*existing.key)
        try:
            request = self._client.delete(path, options, fence=self._fence)
            return await self._record(existing, request, deleting=True)
        except NotFound:
            self._mirror.removed(existing.key, existing.uid)
            return None

    async def _replace(self, before: R, patch: Json) -> R | None:
        if before.deleting:
            raise Failure(f"{self._resource.kind} {before.key} is waiting for its finalizers")
        body = codec.apply_patch(await self._read_whole(before), patch)
        body["metadata"] = {
            key: value for key, value in body["metadata"].items() if key in _SURVIVES_REPLACEMENT
        }
        # The server validates before it notices that the name is taken. So the old object stays
        # unless the new one would be accepted.
        with suppress(AlreadyExists):
            path = self._resource.collection(before.namespace)
            await self._client.post(path, body, dry_run=True, fence=self._fence)
        await self._delete(before)
        return await self._create(before, body)

    async def _read_whole(self, before: R) -> Json:
        """A record is too slim to be the body of a full write."""
        body = await self._client.get(self._resource.path(*before.key))
        if body["metadata"]["resourceVersion"] != before.version:
            raise Conflict(409, f"{self._resource.kind} {before.key} has changed")
        body["metadata"].pop("managedFields", None)  # the server keeps them if they are left out
        return body

    async def _record(
        self, target: R, request: Awaitable[Json], deleting: bool = False
    ) -> R | None:
        with self._mirror.writing(target.key) as write:
            reply = await request
        metadata = reply.get("metadata") or {}
        if (deleting or metadata.get("deletionTimestamp")) and not metadata.get("finalizers"):
            self._mirror.removed(target.key, target.uid)
            return None
        written = readable(self._source.kind, reply)
        if self._source.matches(written):
            self._mirror.wrote(write, written)
        else:
            self._mirror.removed(written.key, written.uid)
        return written

    def _typed(self, body: Json) -> Json:
        return body | {"apiVersion": self._resource.api_version, "kind": self._resource.kind}


def _preconditions(existing: R) -> Json:
    """With these, a write from a stale cache or a deposed leader is refused."""
    return {"uid": existing.uid, "resourceVersion": existing.version}
