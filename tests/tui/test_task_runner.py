import asyncio
import threading

import pytest

from arena.tui.task_runner import LatestTaskRunner, run_in_daemon_thread


@pytest.mark.parametrize("task_factory", [None, asyncio.eager_task_factory], ids=["lazy", "eager"])
async def test_new_task_waits_for_cleanup_of_canceled_task(task_factory):
    asyncio.get_running_loop().set_task_factory(task_factory)
    runner, events, started = LatestTaskRunner(print), [], asyncio.Event()

    async def block_until_canceled():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            for _ in range(5):
                await asyncio.sleep(0)
            events.append("cleanup")

    async def record_event(text):
        events.append(text)

    runner.start(block_until_canceled)
    await started.wait()
    runner.start(lambda: record_event("canceled before start"))
    await asyncio.sleep(0)
    runner.start(lambda: record_event("new"))
    await runner.wait()
    assert events == ["cleanup", "new"]


def test_event_loop_closes_without_joining_daemon_thread():
    started, release, finished = threading.Event(), threading.Event(), threading.Event()

    def wait_for_release():
        started.set()
        release.wait(60)
        finished.set()

    async def exit_with_blocked_thread():
        assert await run_in_daemon_thread(lambda: 7) == 7
        LatestTaskRunner(print).start(lambda: run_in_daemon_thread(wait_for_release))
        assert await asyncio.to_thread(started.wait, 60)

    asyncio.run(exit_with_blocked_thread())
    assert not finished.is_set()
    release.set()


async def test_task_exception_is_passed_to_on_error():
    errors = []

    async def raise_error():
        raise OSError("full")

    runner = LatestTaskRunner(errors.append)
    runner.start(raise_error)
    await runner.wait()
    assert [str(error) for error in errors] == ["full"] and not runner.is_running
