"""Compare an intent with the cache, and write the difference."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog

from ocm_async.apis.base.record import Object, R
from ocm_async.kube.errors import AlreadyExists, Conflict, Failure
from ocm_async.kube.transport import Fence
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.cache.informer import Informer
from ocm_async.runtime.intents import (
    Absent,
    Action,
    Change,
    Edit,
    Intent,
    Outcome,
    Paused,
    Present,
    Result,
    Update,
    change_from,
)
from ocm_async.runtime.source import Source
from ocm_async.runtime.subject import Ref, Subject
from ocm_async.runtime.write import additions, fights
from ocm_async.runtime.write.term import Term
from ocm_async.runtime.write.updates import PendingEdit
from ocm_async.runtime.write.writer import Writer

log = structlog.get_logger()

PLACEHOLDER_UID = "<known after create>"

_PAST_TENSE = {
    Action.CREATE: "created",
    Action.UPDATE: "updated",
    Action.REPLACE: "replaced",
    Action.DELETE: "deleted",
}


class Converger:
    """Makes the intents of one reconcile true, with as few requests as it can.

    An intent that is already true in the cache costs none. Otherwise the change is stopped by a
    pause, a dry run or a write fight, or else sent, after any other write of ours to that object.
    Each change is logged and counted here, so that no controller implements any of this.

    `converge` raises no `Failure`: it returns it in the outcome. All outcomes are kept, and the
    runner retries the key if one of them failed.
    """

    def __init__(
        self,
        term: Term,
        controller: str,
        subject: Subject,
        informers: Mapping[Source[Any], Informer[Any]],
    ) -> None:
        self.outcomes: list[Outcome[Any]] = []
        self.paused_by: list[tuple[Cluster, Ref]] = []
        self.live_versions: set[str] = set()  # of the objects that were read from the server
        self._term = term
        self.controller = controller
        self._subject = subject
        self._informers = informers
        self._paused = False
        self._applied: set[int] = set()  # the `Attempt.target` of each write

    @property
    def paused(self) -> bool:
        """Whether the key's primary object or one of its parents is paused.

        Once true it stays so, since later steps may rest on the placeholders of earlier ones.
        """
        if not self._paused:
            for ref in (self._subject.primary, *self._subject.parents):
                if ref.key in self._informers[ref.source].store.paused:
                    self._paused = True
                    self.paused_by.append((self._term.cluster, ref))
        return self._paused

    async def converge(self, cluster: Cluster, intent: Intent[R]) -> Outcome[R]:
        try:
            outcome = await self._resolve(cluster, intent)
        except Failure as error:
            outcome = Outcome(intent, Result.FAILED, error=error)
        outcome.controller = self.controller
        self.outcomes.append(outcome)
        if outcome.change:
            self._report(outcome, outcome.change)
        return outcome

    def event(
        self, reason: str, message: str, warning: bool, fallback: Object | None = None
    ) -> None:
        source, key = self._subject.primary
        primary = self._informers[source].store.entry(key)
        about = primary if isinstance(primary, Object) else fallback
        if about and self._term.recorder and not self.paused:
            self._term.recorder.record(self.controller, about, reason, message, warning)

    async def _resolve(self, cluster: Cluster, intent: Intent[R]) -> Outcome[R]:
        match intent:
            case Present():
                return await self._make_present(cluster, intent)
            case Edit():
                return await self._edit(cluster, intent, intent.existing, intent.edit, intent.put)
            case Update(before=before, after=after):
                if change := _needed(cluster, intent.source, before, after):
                    return await self._apply(cluster, intent, change)
                return Outcome(intent, Result.UNCHANGED, before)
            case Absent(existing=existing) if existing and not existing.deleting:
                change = Change(Action.DELETE, existing, None, existing, intent.orphan)
                return await self._apply(cluster, intent, change)
        return Outcome(intent, Result.UNCHANGED)

    async def _make_present(self, cluster: Cluster, intent: Present[R]) -> Outcome[R]:
        source, wanted = intent.source, intent.wanted
        existing = cluster.cached(source).get(wanted.key)
        if existing is None and self._term.fence is None and source.selection.labels:
            # A real run would learn of an unlabelled namesake from the refusal of its create.
            existing = await cluster.read(source.kind, wanted.key)
        if existing is None:
            change = Change(Action.CREATE, None, wanted, wanted)
            outcome = await self._apply(cluster, intent, change)
            if not isinstance(outcome.error, AlreadyExists):
                return outcome
            if (existing := await cluster.read(source.kind, wanted.key)) is None:
                raise Conflict(409, outcome.error.message)
        return await self._edit(cluster, intent, existing, lambda it: intent.amend(it, wanted))

    async def _apply(self, cluster: Cluster, intent: Intent[R], change: Change[R]) -> Outcome[R]:
        """Send a change that rests on one version of its object, or on its absence."""
        fence = self._term.fence
        if fence is None or self._is_paused(change):
            return self._skip_write(cluster, intent, change)
        try:
            attempt = self._check_fight(cluster, change)
            seen_live = change.before is not None and change.before.version in self.live_versions
            writer = Writer(cluster, intent.source, fence)
            written = await self._term.locks.send(writer, change, seen_live)
        except Failure as error:
            return await self._failed(cluster, intent, change, error)
        self._count(attempt, written)
        return Outcome(intent, Result.APPLIED, written, change)

    async def _edit(
        self,
        cluster: Cluster,
        intent: Intent[R],
        known: R,
        edit: Callable[[R], R],
        put: bool = False,
    ) -> Outcome[R]:
        """Send a change that is worked out anew for whichever version its object has by then."""
        current = cluster.newest(intent.source, known)
        if (change := _needed(cluster, intent.source, current, edit(current))) is None:
            return Outcome(intent, Result.UNCHANGED, current)
        if (fence := self._term.fence) is None or self._is_paused(change):
            return self._skip_write(cluster, intent, change)
        return await self._send_edit(cluster, intent, change, edit, fence, put)

    async def _send_edit(
        self,
        cluster: Cluster,
        intent: Intent[R],
        first: Change[R],
        edit: Callable[[R], R],
        fence: Fence,
        put: bool,
    ) -> Outcome[R]:
        known = first.before or first.target
        attempt: fights.Attempt | None = None

        def decide(current: R) -> Change[R] | None:
            nonlocal attempt
            if current.uid != known.uid:
                raise Conflict(409, f"{known.resource.kind} {known.key} has been replaced")
            change: Change[R] | None = first
            if current is not known:
                change = _needed(cluster, intent.source, current, edit(current))
            if change and self._is_paused(change):
                raise Conflict(409, f"{known.resource.kind} {known.key} has just been paused")
            if change:
                attempt = self._check_fight(cluster, change)
            return change

        pending = PendingEdit(decide)
        await self._term.locks.edit(Writer(cluster, intent.source, fence, put), known, pending)
        if isinstance(pending.error, Failure):
            return await self._failed(cluster, intent, pending.change or first, pending.error)
        if pending.error:
            raise pending.error
        if pending.change is None or attempt is None:
            return Outcome(intent, Result.UNCHANGED, pending.stored)
        self._count(attempt, pending.stored)
        return Outcome(intent, Result.APPLIED, pending.stored, pending.change)

    def _is_paused(self, change: Change[R]) -> bool:
        return self.paused or (change.before is not None and change.before.paused)

    def _skip_write(self, cluster: Cluster, intent: Intent[R], change: Change[R]) -> Outcome[R]:
        target, placeholder = change.target, _placeholder(change)
        if self.paused:
            return Outcome(intent, Result.PAUSED, placeholder, change)
        if self._is_paused(change):
            self.paused_by.append((cluster, Ref(intent.source, target.key)))
            paused = Paused(f"{target.resource.kind} {target.key} is paused")
            return Outcome(intent, Result.PAUSED, None, change, paused)
        if self._term.assumes_changes:
            placeholder = cluster.assume(type(target), target.key, placeholder)
        return Outcome(intent, Result.PLANNED, placeholder, change)

    def _check_fight(self, cluster: Cluster, change: Change[R]) -> fights.Attempt:
        """Raise `WriteFight` if this change is in backoff."""
        kind, key = type(change.target), change.target.key
        uids = [
            (found := self._informers[ref.source].store.entry(ref.key)) and found.uid
            for ref in (self._subject.primary, *self._subject.parents)
            # Leave out an object that we create or delete, since its UID differs every time.
            if change.action is Action.UPDATE or (ref.source.kind, ref.key) != (kind, key)
        ]
        attempt = fights.Attempt.of(self.controller, cluster, change, hash(tuple(uids)))
        self._term.fights.check(attempt)
        return attempt

    def _count(self, attempt: fights.Attempt, stored: Object | None) -> None:
        """Record a write for fight detection. Those of one reconcile to one object count once."""
        if attempt.target in self._applied:
            self._term.fights.left_as(attempt, stored)
        else:
            self._term.fights.applied(attempt, stored)
            self._applied.add(attempt.target)

    async def _failed(
        self, cluster: Cluster, intent: Intent[R], change: Change[R], error: Failure
    ) -> Outcome[R]:
        if isinstance(error, fights.WriteFight):
            target, kind = change.target, change.target.resource.kind
            manager = await _other_manager(cluster, target)
            self._term.metrics.fights.labels(self.controller, kind, manager or "unknown").inc()
            rival = f"field manager {manager!r}" if manager else "another client"
            error.args = (f"{rival} keeps undoing our change to {kind} {target.key}; backing off",)
        return Outcome(intent, Result.FAILED, None, change, error)

    def _report(self, outcome: Outcome[R], change: Change[R]) -> None:
        action, target, reason = change.action, change.target, outcome.intent.reason
        kind = target.resource.kind
        self._term.metrics.changes(self.controller, kind, action, outcome.result).inc()
        if outcome.result is Result.FAILED:
            return  # the runner reports the failures of a reconcile together
        applied = outcome.result is Result.APPLIED
        prefix = "paused, else would" if outcome.result is Result.PAUSED else "would"
        log.info(
            _PAST_TENSE[action] if applied else f"{prefix} {action}",
            controller=self.controller,
            kind=kind,
            object=str(target.key),
            reason=reason,
        )
        if applied and action in (Action.DELETE, Action.REPLACE):
            done = _PAST_TENSE[action].capitalize()
            self.event(done, f"{done} {kind} {target.key}: {reason}", False, change.before)


def _needed(cluster: Cluster, source: Source[R], before: R, after: R) -> Change[R] | None:
    informer = None if after is before else cluster.informer(source)
    if informer and (added := informer.overlay.additions.get(before.key)):
        after = additions.keeping(added, before, after)
    return change_from(before, after)


async def _other_manager(cluster: Cluster, target: Object) -> str | None:
    with suppress(Failure):  # a deletion leaves no name behind
        path = cluster.resource(type(target)).path(*target.key)
        return fights.other_manager(await cluster.client.get(path))
    return None


def _placeholder(change: Change[R]) -> R | None:
    """The object as the server would have it after the change."""
    target = change.target
    if change.action in (Action.CREATE, Action.REPLACE):
        return replace(target, uid=PLACEHOLDER_UID)
    if change.action is Action.DELETE:
        target = replace(target, deleting=True)
    return None if target.deleting and not getattr(target, "finalizers", ()) else target
