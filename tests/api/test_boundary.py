import asyncio
import errno
import signal
import subprocess
import sys

import pytest

import arena
from arena.runlog.store import find_run, read_events

# pytest captures warnings and configures logging, so this runs in a process of its own.
NOISY_LIBRARY_SCRIPT = """
import logging, warnings
import arena
from arena.engines import loader
from tests.fake_engine import FakeModels

def emit_warnings(label):
    import huggingface_hub.utils.logging
    warnings.warn(f"{label} warning")
    logging.getLogger("some_library").error(f"{label} record")
    logging.getLogger("huggingface_hub.hf_api").warning(f"{label} hub")

def reply_with_warnings(request):
    emit_warnings("during")
    return " So the answer is (B)."

loader.resolve_model = FakeModels(reply=reply_with_warnings).resolve_model
arena.run_debate("Which?", ["a", "b"], on_event=lambda event: print(type(event).__name__))
emit_warnings("after")
"""


def test_library_output_is_suppressed_only_during_a_call(pytestconfig):
    command = [sys.executable, "-c", NOISY_LIBRARY_SCRIPT]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert set(result.stdout.split()) == {"RunOpened", "TurnFinished", "QuestionFinished"}
    assert "during" not in result.stderr
    assert all(f"after {kind}" in result.stderr for kind in ("warning", "record", "hub"))


async def test_running_event_loop_is_restored_after_a_call(fake_models):
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    handler = signal.getsignal(signal.SIGINT)
    other_task = asyncio.create_task(asyncio.sleep(0, "finished"))
    assert arena.run_debate("Which?", ["a", "b"]).answer == "B"
    assert (asyncio.get_running_loop(), asyncio.current_task()) == (loop, task)
    assert signal.getsignal(signal.SIGINT) is handler
    assert await other_task == "finished"


@pytest.mark.parametrize("is_in_event_loop", [False, True])
def test_sigint_stops_a_benchmark_and_leaves_it_resumable(fake_models, is_in_event_loop):
    finished_ids = []

    def interrupt_after_first_question(event):
        if isinstance(event, arena.QuestionFinished):
            finished_ids.append(event.question_id)
            if len(finished_ids) == 1:
                signal.raise_signal(signal.SIGINT)

    def run_until_interrupted():
        with pytest.raises(KeyboardInterrupt) as raised:
            arena.run_benchmark(sample=True, jobs=1, on_event=interrupt_after_first_question)
        assert raised.value.__notes__ == [
            f"To finish the run: arena.resume_run('{find_run('last').stem}')"
        ]

    async def run_in_event_loop():
        run_until_interrupted()

    if is_in_event_loop:
        asyncio.run(run_in_event_loop())
    else:
        run_until_interrupted()
    assert fake_models.closed_models == fake_models.loaded_models != []
    assert arena.load_report().finished == 1
    report = arena.resume_run()
    assert report.finished == report.total > 1
    keys = [event.turn.key for event in read_events(find_run("last")) if event.type == "turn"]
    assert len(keys) == len(set(keys))


def test_callback_exception_propagates_and_unloads_the_models(fake_models):
    with pytest.raises(ZeroDivisionError):
        arena.run_debate("Why?", on_event=lambda event: 1 / 0)
    assert fake_models.closed_models == fake_models.loaded_models != []


def test_operating_system_error_becomes_arena_error(fake_models, monkeypatch):
    def raise_disk_full(writer, event):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("arena.runlog.store.LogWriter.append", raise_disk_full)
    with pytest.raises(arena.ArenaError, match="No space left"):
        arena.run_debate("Why?")
