"""Detect that etcd has been restored from a snapshot, which no watch reports.

A server accepts a watch from a version that it has not reached, and stays silent. Once its revision
has passed that version, the watch goes on as if nothing had happened. So we keep a few changes that
we saw as checkpoints, and ask now and then whether the server's history still has them.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import structlog

from ocm_async import clock
from ocm_async.apis.base.record import Key
from ocm_async.kube.client import Client, Sample
from ocm_async.kube.errors import Expired, Failure, Refused
from ocm_async.kube.resource import Resource, Selection, revision

log = structlog.get_logger()

_SHORTEST_RESTORE = 0.5  # seconds in which nothing can change
_SILENCES_CHECKED = 4
_OUT_OF_TOUCH = 60.0  # seconds, beyond a watch timeout


@dataclass(slots=True, eq=False)
class Checkpoint:
    """A change that we saw: at etcd revision `at`, the object had `version`, or None if absent."""

    resource: Resource
    selection: Selection
    key: Key
    version: str | None
    changed: str  # the revision of the change itself
    at: str  # moves on with each check, so that compaction never overtakes it
    silence: float = 0.0  # seconds until the next change that we saw


class History:
    """Verifies a cluster's checkpoints twice in each watch timeout. A mismatch calls `restored`.

    An idle cluster pays one read of one object's metadata for a check. Versions are compared as
    numbers only within one kind, and only to decide on a new list.
    """

    def __init__(self, client: Client, restored: Callable[[], None]) -> None:
        self._client = client
        self._restored = restored
        self._latest: dict[Any, Checkpoint] = {}  # of each informer
        self._last: Checkpoint | None = None
        self._last_at = 0.0
        # Changes of the new history may arrive before the next check. The last one of the old
        # history is then among those that a long silence followed.
        self._before_silence: list[Checkpoint] = []

    def saw(self, informer: object, checkpoint: Checkpoint) -> None:
        now = clock.monotonic()
        if self._last and now - self._last_at > _SHORTEST_RESTORE:
            self._last.silence = now - self._last_at
            self._before_silence = heapq.nlargest(
                _SILENCES_CHECKED, [*self._before_silence, self._last], attrgetter("silence")
            )
        self._latest[informer] = self._last = checkpoint
        self._last_at = now

    def forget(self, informer: object) -> None:
        self._latest.pop(informer, None)

    async def run(self) -> None:
        limits, answered_at = self._client.limits, clock.monotonic()
        while True:
            await clock.sleep(limits.watch_timeout / 2)
            try:
                cause = await self._check()
            except Failure as error:
                log.debug("cannot check for a restore", error=str(error))
                continue
            if cause:
                log.warning("etcd may have been restored; listing everything again", cause=cause)
            # After so long out of touch, even a history that holds our changes may be a new one.
            if cause or clock.monotonic() - answered_at > limits.watch_timeout + _OUT_OF_TOUCH:
                self._latest, self._last, self._before_silence = {}, None, []
                self._restored()
            answered_at = clock.monotonic()

    async def _check(self) -> str | None:
        newest = heapq.nlargest(1, self._latest.values(), lambda it: revision(it.changed))
        self._last = newest[0] if newest else None  # whose `at` is the one that is kept recent
        for checkpoint in dict.fromkeys([*newest, *self._before_silence]):
            try:
                if cause := await self._contradiction(checkpoint):
                    return cause
            except Refused:  # its RBAC rule or its CRD has gone, which its informer reports
                self._latest = {key: it for key, it in self._latest.items() if it is not checkpoint}
            self._before_silence = [it for it in self._before_silence if it is not checkpoint]
        return None

    async def _contradiction(self, checkpoint: Checkpoint) -> str | None:
        now = await self._sample(checkpoint)
        if revision(now.revision) < revision(checkpoint.at):
            return f"its revision has gone back from {checkpoint.at} to {now.revision}"
        if now.version == checkpoint.version:
            checkpoint.at = now.revision
            return None
        what = f"{checkpoint.resource.kind} {checkpoint.key} at revision {checkpoint.at}"
        try:
            then = await self._sample(checkpoint, checkpoint.at)
        except Expired:
            return f"it no longer knows {what}"
        return None if then.version == checkpoint.version else f"{what} is not what we saw"

    async def _sample(self, checkpoint: Checkpoint, at: str = "") -> Sample:
        namespace, name = checkpoint.key
        selection = replace(checkpoint.selection, namespace=namespace, name=name)
        return await self._client.sample(checkpoint.resource, selection, at)
