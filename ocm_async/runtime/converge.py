"""The one step that every write goes through.

It compares an intent with the cache, skips what already holds, and sends the rest. Pause, dry run,
write fights, logs, metrics and Events all hang here, so that no controller implements them.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog

from ocm_async.apis.record import Key, Object, R
from ocm_async.kube.errors import AlreadyExists, ApiError, Conflict, Failure
from ocm_async.kube.transport import Fence
from ocm_async.runtime import fights
from ocm_async.runtime.cluster import Cluster
from ocm_async.runtime.environment import Environment
from ocm_async.runtime.intents import (
    Absent,
    Action,
    Change,
    Intent,
    Outcome,
    Paused,
    Present,
    Result,
    Update,
    change_from,
)
from ocm_async.runtime.source import Source
from ocm_async.runtime.store import Store
from ocm_async.runtime.writer import Writer

log = structlog.get_logger()

PLACEHOLDER_UID = "<known after create>"

_PAST_TENSE = {
    Action.CREATE: "created",
    Action.UPDATE: "updated",
    Action.REPLACE: "replaced",
    Action.DELETE: "deleted",
}


class Converger:
    """Serves one reconcile of one key."""

    def __init__(
        self,
        environment: Environment,
        controller: str,
        key: Key,
        primaries: Store[Any],
        clusters: Store[Any] | None,
    ) -> None:
        self.outcomes: list[Outcome[Any]] = []
        self._environment = environment
        self._controller = controller
        self._key = key
        self._primaries = primaries
        self._clusters = clusters
        self._paused = False

    @property
    def paused(self) -> bool:
        """Once true it stays so: later steps may rest on the placeholders of earlier ones."""
        if not self._paused:
            own = self._key in self._primaries.paused
            self._paused = own or self._cluster_is_paused(self._key.namespace)
        return self._paused

    async def converge(self, cluster: Cluster, intent: Intent[R]) -> Outcome[R]:
        try:
            outcome = await self._resolve(cluster, intent)
        except Failure as error:
            outcome = Outcome(intent, Result.FAILED, error=error)
        self.outcomes.append(outcome)
        if outcome.change:
            self._report(outcome, outcome.change)
        return outcome

    def event(
        self, reason: str, message: str, warning: bool, fallback: Object | None = None
    ) -> None:
        primary = self._primaries.entry(self._key)
        about = primary if isinstance(primary, Object) else fallback
        if about and self._environment.recorder and not self.paused:
            self._environment.recorder.record(self._controller, about, reason, message, warning)

    async def _resolve(self, cluster: Cluster, intent: Intent[R]) -> Outcome[R]:
        match intent:
            case Present():
                return await self._make_present(cluster, intent)
            case Update(before=before, after=after):
                return await self._apply(cluster, intent, before, change_from(before, after))
            case Absent(existing=existing) if existing and not existing.deleting:
                change = Change(Action.DELETE, existing, None, existing)
                return await self._apply(cluster, intent, existing, change)
        return Outcome(intent, Result.UNCHANGED)

    async def _make_present(self, cluster: Cluster, intent: Present[R]) -> Outcome[R]:
        source, wanted = intent.source, intent.wanted
        existing = cluster.cached(source).get(wanted.key)
        if existing is None and self._environment.fence is None and source.selection.labels:
            # A real run would learn of an unlabelled namesake from the refusal of its create.
            existing = await cluster.read(source.kind, wanted.key)
        if existing is None:
            change = Change(Action.CREATE, None, wanted, wanted)
            outcome = await self._apply(cluster, intent, None, change)
            if not isinstance(outcome.error, AlreadyExists):
                return outcome
            if (existing := await cluster.read(source.kind, wanted.key)) is None:
                raise Conflict(409, outcome.error.message)
        amended = intent.amend(existing, wanted)
        return await self._apply(cluster, intent, existing, change_from(existing, amended))

    async def _apply(
        self, cluster: Cluster, intent: Intent[R], existing: R | None, change: Change[R] | None
    ) -> Outcome[R]:
        if change is None:
            return Outcome(intent, Result.UNCHANGED, existing)
        target, fence = change.target, self._environment.fence
        if self.paused:
            return Outcome(intent, Result.PAUSED, _placeholder(change), change)
        if (existing and existing.paused) or self._cluster_is_paused(target.namespace):
            paused = Paused(f"{target.resource.kind} {target.key} is paused")
            return Outcome(intent, Result.PAUSED, None, change, paused)
        if fence is None:
            return Outcome(intent, Result.PLANNED, _placeholder(change), change)
        try:
            written = await self._send(cluster, intent, change, fence)
        except Failure as error:
            if isinstance(error, ApiError):
                error.conceal([*target.secret_values(), *(existing or target).secret_values()])
            return Outcome(intent, Result.FAILED, None, change, error)
        return Outcome(intent, Result.APPLIED, written, change)

    async def _send(
        self, cluster: Cluster, intent: Intent[R], change: Change[R], fence: Fence
    ) -> R | None:
        target = hash((self._controller, cluster, type(change.target), change.target.key))
        signature = fights.signature(change)
        if wait := self._environment.fights.wait_for(target, signature):
            raise await self._fight(cluster, intent.source, change.target, wait)
        put = isinstance(intent, Update) and intent.put
        written = await Writer(cluster, intent.source, fence).send(change, put)
        self._environment.fights.applied(target, signature)
        return written

    async def _fight(self, cluster: Cluster, source: Source[R], target: R, wait: float) -> Failure:
        manager = None  # a deletion, or the removal of a field, leaves no name behind
        with suppress(Failure):
            path = cluster.resource(source.kind).path(*target.key)
            manager = fights.other_manager(await cluster.client.get(path))
        kind = target.resource.kind
        self._environment.metrics.fights.labels(self._controller, kind, manager or "unknown").inc()
        rival = f"field manager {manager!r}" if manager else "another client"
        fight = fights.WriteFight(
            f"{rival} keeps undoing our change to {kind} {target.key}; backing off"
        )
        fight.retry_after = wait
        return fight

    def _cluster_is_paused(self, namespace: str) -> bool:
        return self._clusters is not None and ("", namespace) in self._clusters.paused

    def _report(self, outcome: Outcome[R], change: Change[R]) -> None:
        action, target, reason = change.action, change.target, outcome.intent.reason
        kind = target.resource.kind
        self._environment.metrics.changes(self._controller, kind, action, outcome.result).inc()
        if outcome.result is Result.FAILED:
            return  # the runner reports the failures of a reconcile together
        applied = outcome.result is Result.APPLIED
        held = "paused, else would" if outcome.result is Result.PAUSED else "would"
        log.info(
            _PAST_TENSE[action] if applied else f"{held} {action}",
            controller=self._controller,
            kind=kind,
            object=str(target.key),
            reason=reason,
        )
        if applied and action in (Action.DELETE, Action.REPLACE):
            done = _PAST_TENSE[action].capitalize()
            self.event(done, f"{done} {kind} {target.key}: {reason}", False, change.before)


def _placeholder(change: Change[R]) -> R | None:
    if change.after is None or change.action is Action.UPDATE:
        return change.after
    return replace(change.after, uid=PLACEHOLDER_UID)
