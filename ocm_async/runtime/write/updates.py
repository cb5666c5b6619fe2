"""One writer at a time for each object.

Several controllers change one ManagedClusterAddOn. If each patched the version that it had read,
all but one would get a 409. So they queue up here, and whoever has the lock applies every edit
that is waiting to the object's newest version, and sends them as one request.
"""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic
from weakref import WeakValueDictionary

import anyio

from ocm_async.apis.base.record import R
from ocm_async.kube.errors import Conflict, Failure, Refused
from ocm_async.runtime.intents import Action, Change
from ocm_async.runtime.write.writer import Writer

# Past this, the object is so contested that the work queue's backoff is the better wait.
_ATTEMPTS = 5


@dataclass(slots=True, eq=False)
class PendingEdit(Generic[R]):
    """An edit that waits to be sent, and then its result."""

    # The change that the object needs, if any. It may raise, which fails this edit alone.
    decide: Callable[[R], Change[R] | None]
    change: Change[R] | None = None  # as last decided
    stored: R | None = None
    error: Exception | None = None
    done: bool = False
    alone: bool = False  # it was refused together with others

    def finish(self, stored: R | None = None, error: Exception | None = None) -> None:
        self.stored, self.error, self.done = stored, error, True


class ObjectLocks:
    """A lock for each object that is being written, and the edits that wait for it."""

    def __init__(self) -> None:
        self._locks = WeakValueDictionary[Hashable, asyncio.Lock]()
        self._waiting: dict[Hashable, list[PendingEdit[Any]]] = {}

    async def send(self, writer: Writer[R], change: Change[R], seen_live: bool) -> R | None:
        """Send a change that holds only for the version that it was decided on.

        Unless that version came straight from the server, another in the cache is a newer one.
        """
        before, identity = change.before, writer.identity(change.target)
        async with self._locks.setdefault(identity, asyncio.Lock()):
            if before and not seen_live and writer.newest(before).version != before.version:
                raise Conflict(409, f"{before.resource.kind} {before.key} has changed")
            return await writer.send(change)

    async def edit(self, writer: Writer[R], known: R, edit: PendingEdit[R]) -> None:
        """Returns when `edit` is done, by this call or by another that took it along.

        If that other one is cancelled, the edit is still pending when it gets the lock.
        """
        identity = writer.identity(known)
        waiting = self._waiting.setdefault(identity, [])
        waiting.append(edit)
        try:
            async with self._locks.setdefault(identity, asyncio.Lock()):
                await anyio.lowlevel.checkpoint()  # for the other controllers that one event woke
                while not edit.done:
                    await _send_together(writer, known, edit, waiting)
        finally:
            waiting.remove(edit)
            if not waiting:
                del self._waiting[identity]


async def _send_together(
    writer: Writer[R], known: R, first: PendingEdit[R], waiting: list[PendingEdit[R]]
) -> None:
    try:
        current = await writer.read_for_put(known) if writer.put else writer.newest(known)
    except Failure as error:
        first.finish(error=error)
        return
    for attempts_left in reversed(range(_ATTEMPTS)):
        others = [it for it in waiting if not (it is first or it.done or it.alone or first.alone)]
        batch, change = _combine(current, first, others)
        if change is None:
            return
        try:
            try:
                stored = await writer.send(change)
            except Conflict:
                if not attempts_left:
                    raise
                current = await writer.read_again(current)
                continue
        except Failure as error:
            _fail(batch, error)
        else:
            for edit in batch:
                edit.finish(stored)
        return


def _combine(
    current: R, first: PendingEdit[R], others: list[PendingEdit[R]]
) -> tuple[list[PendingEdit[R]], Change[R] | None]:
    """The edits that fit into one request with `first`, and the change that they add up to."""
    if (change := _decide(first, current)) is None:
        if not first.done:
            first.finish(current)
        return [], None
    batch, after = [first], change.target
    for edit in others if change.action is Action.UPDATE else ():
        own = _decide(edit, after)
        # The status and the rest of an object have an endpoint each.
        if own and own.action is Action.UPDATE and _is_status(own) == _is_status(change):
            batch.append(edit)
            after = own.target
    return batch, Change(change.action, current, after, after) if batch[1:] else change


def _decide(edit: PendingEdit[R], current: R) -> Change[R] | None:
    edit.change = None
    try:
        edit.change = edit.decide(current)
    except Exception as error:  # it belongs to that edit's reconcile, which raises it again
        edit.finish(error=error)
    return edit.change


def _is_status(change: Change[R]) -> bool:
    return "status" in change.patch


def _fail(batch: list[PendingEdit[R]], error: Failure) -> None:
    """One controller's bad edit must not fail another's, so those of a refusal go one by one."""
    for edit in batch:
        if len(batch) > 1 and isinstance(error, Refused):
            edit.alone = True
        else:
            edit.finish(error=error)
