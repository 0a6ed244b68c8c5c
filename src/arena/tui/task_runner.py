"""Background tasks: a runner that keeps only the latest one, and calls in daemon threads."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

OnError = Callable[[Exception], None]


async def run_in_daemon_thread[Result](function: Callable[[], Result]) -> Result:
    """Call `function` in a thread that, unlike asyncio.to_thread's, does not delay exit."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def call_function() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call_function, daemon=True).start()
    return await asyncio.wrap_future(future)


class LatestTaskRunner:
    """Runs one task at a time. Starting a task cancels the previous one.

    Unlike an exclusive Textual worker, the new task waits for the cleanup of the canceled one,
    which may hold a log or an engine that the new task closes.
    """

    def __init__(self, on_error: OnError, on_change: Callable[[], None] = lambda: None) -> None:
        self._on_error = on_error
        self._on_change = on_change
        self._tasks: set[asyncio.Task[None]] = set()
        self._lock = asyncio.Lock()

    @property
    def is_running(self) -> bool:
        return any(not task.cancelling() for task in self._tasks)

    def start(self, coroutine_function: Callable[[], Awaitable[object]]) -> None:
        self.cancel()
        task = asyncio.create_task(self._run_exclusively(coroutine_function))
        self._tasks.add(task)
        task.add_done_callback(self._handle_task_done)

    def cancel(self) -> None:
        for task in self._tasks:
            if not task.cancelling():  # a second cancel() would interrupt its cleanup
                task.cancel()
        self._on_change()

    async def wait(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def wait_for_canceled(self) -> None:
        """Wait for the canceled tasks only."""
        if canceled_tasks := [task for task in self._tasks if task.cancelling()]:
            await asyncio.wait(canceled_tasks)

    async def stop(self) -> None:
        self.cancel()
        await self.wait_for_canceled()

    async def _run_exclusively(self, coroutine_function: Callable[[], Awaitable[object]]) -> None:
        # With Textual's eager task factory, this runs before `start` adds the task to `_tasks`.
        await asyncio.sleep(0)
        async with self._lock:
            await coroutine_function()

    def _handle_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._on_change()
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._on_error(error)
