"""A limit on concurrent requests that adapts to the load that a server accepts."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

SUCCESSES_PER_SLOT = 16  # `limit` grows by 1 after `limit` times this many successes


class ConcurrencyLimiter:
    """A semaphore with multiplicative decrease and additive increase, up to `max_limit`."""

    def __init__(self, max_limit: int) -> None:
        self.limit = self._max_limit = max_limit
        self._semaphore = asyncio.Semaphore(max_limit)
        self._excess_permits = 0  # permits above `limit`, discarded when next acquired or released
        self._active_count = 0
        self._success_count = 0

    @asynccontextmanager
    async def acquire_slot(self) -> AsyncGenerator[int]:
        """Yield the limit under which the request was admitted."""
        await self._semaphore.acquire()
        while self._excess_permits:
            self._excess_permits -= 1
            await self._semaphore.acquire()
        self._active_count += 1
        try:
            yield self.limit
        finally:
            self._active_count -= 1
            self._release_permit()

    def record_overload(self, admission_limit: int) -> None:
        """Halve the concurrency, once for all requests that were admitted under a higher limit."""
        self._success_count = 0
        if admission_limit <= self.limit:
            new_limit = max(min(self.limit, self._active_count) // 2, 1)
            self._excess_permits += self.limit - new_limit
            self.limit = new_limit

    def record_success(self) -> None:
        self._success_count += 1
        if self.limit < self._max_limit and self._success_count >= SUCCESSES_PER_SLOT * self.limit:
            self._success_count = 0
            self.limit += 1
            self._release_permit()

    def _release_permit(self) -> None:
        if self._excess_permits:
            self._excess_permits -= 1
        else:
            self._semaphore.release()
