"""A bound on concurrency that applies to each key by itself."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass


class KeyedSemaphore:
    """Up to `size` holders for each key, served in order. A key that nobody holds costs nothing."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._users: dict[Hashable, int] = {}  # holders and waiters
        # Made only once a key is full, since most never are and every request comes through here.
        self._queues: dict[Hashable, asyncio.Semaphore] = {}

    def holding(self, key: Hashable) -> "_Hold":
        return _Hold(self, key)

    async def acquire(self, key: Hashable) -> None:
        users = self._users[key] = self._users.get(key, 0) + 1
        if key not in self._queues:
            if users <= self._size:
                return
            self._queues[key] = asyncio.Semaphore(0)
        try:
            await self._queues[key].acquire()
        except BaseException:
            self._leave(key)
            raise

    def release(self, key: Hashable) -> None:
        if queue := self._queues.get(key):
            queue.release()
        self._leave(key)

    def _leave(self, key: Hashable) -> None:
        self._users[key] -= 1
        if not self._users[key]:
            del self._users[key]
            self._queues.pop(key, None)


@dataclass(slots=True)
class _Hold:
    """A class, since a generator for each request would cost several times as much."""

    semaphore: KeyedSemaphore
    key: Hashable

    async def __aenter__(self) -> None:
        await self.semaphore.acquire(self.key)

    async def __aexit__(self, *_: object) -> None:
        self.semaphore.release(self.key)
