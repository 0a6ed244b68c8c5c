import asyncio
from contextlib import AsyncExitStack

from arena.engines.server.limiter import SUCCESSES_PER_SLOT, ConcurrencyLimiter


async def measure_concurrency(limiter):
    active_tasks, counts = set(), []

    async def hold_slot():
        async with limiter.acquire_slot():
            active_tasks.add(asyncio.current_task())
            await asyncio.sleep(0)
            counts.append(len(active_tasks))
            active_tasks.remove(asyncio.current_task())

    await asyncio.gather(*(hold_slot() for _ in range(40)))
    return max(counts)


async def test_simultaneous_overloads_halve_concurrency_once_and_successes_restore_it():
    limiter = ConcurrencyLimiter(16)
    async with AsyncExitStack() as stack:
        for limit in [await stack.enter_async_context(limiter.acquire_slot()) for _ in range(6)]:
            limiter.record_overload(limit)
    assert await measure_concurrency(limiter) == 3
    for _ in range(3 * SUCCESSES_PER_SLOT):
        limiter.record_success()
    assert await measure_concurrency(limiter) == 4
    for _ in range(10_000):
        limiter.record_success()
    assert await measure_concurrency(limiter) == 16
