"""Running coroutines concurrently."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any


async def gather_or_cancel[Result](
    coroutines: Iterable[Coroutine[Any, Any, Result]],
) -> list[Result]:
    """Run `coroutines` concurrently. The first exception cancels the rest and is raised as is."""
    try:
        async with asyncio.TaskGroup() as group:
            # The app's eager task factory would start nested tasks depth-first, which reorders the
            # engine's requests and so produces batches that differ from the command line's.
            tasks = [group.create_task(coroutine, eager_start=False) for coroutine in coroutines]
    except ExceptionGroup as exception_group:
        raise exception_group.exceptions[0]  # noqa: B904  (preserves its __cause__)
    return [task.result() for task in tasks]
