"""Concurrent processes, closed pipes and file system errors, on a tiny random model."""

import json
import os
import resource
import subprocess
import sys

import pytest

from arena.runlog.store import list_runs, load_state, read_events
from tests.tiny_models import create_tiny_checkpoint
from tests.tui.driver import LARGE_TERMINAL, run_app

pytestmark = pytest.mark.slow


@pytest.fixture
def start_arena(tmp_path):
    model = create_tiny_checkpoint(tmp_path / "model")

    def start_arena(*arguments, **options):
        flags = [] if "--resume" in arguments else ["--model", model, "--max-tokens", "4"]
        command = [sys.executable, "-m", "arena", *arguments, *flags, "--threads", "1"]
        pipe_options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, **pipe_options, **options)

    return start_arena


def test_concurrent_first_runs_share_a_non_ascii_data_directory(start_arena, tmp_path, monkeypatch):
    monkeypatch.setenv("ARENA_HOME", str(tmp_path / "Zoë's données 日本"))
    processes = [start_arena("debate", "Which? A) this B) that", "--json") for _ in range(2)]
    run_ids = {json.loads(process.communicate()[0])["run"] for process in processes}
    assert run_ids == {path.stem for path in list_runs()} and len(run_ids) == 2
    assert all(load_state(path).is_complete for path in list_runs())


def test_broken_pipe_exits_without_a_traceback(start_arena):
    with start_arena("debate", "Why?") as process:
        process.stdout.close()
        stderr = process.stderr.read()
    assert process.returncode == 1
    assert "Traceback" not in stderr and "Error" not in stderr


def test_benchmark_resumes_after_a_full_disk_without_losing_turns(start_arena):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    start_arena("debate", "Why?").communicate()  # exports the model
    process = start_arena("bench", "--sample", "--methods", "vote", preexec_fn=limit_file_size)
    stderr = process.communicate()[1]
    assert process.returncode == 1
    assert "--resume" in stderr and "Traceback" not in stderr
    stored_events = [event for event in read_events(list_runs()[0]) if event.type == "turn"]

    report = json.loads(start_arena("bench", "--resume", "last", "--json").communicate()[0])
    turn_events = [event for event in read_events(list_runs()[0]) if event.type == "turn"]
    assert stored_events and turn_events[: len(stored_events)] == stored_events
    assert len(turn_events) == 3 * report["methods"]["vote"]["n"] == 3 * report["total"]


@pytest.fixture
def unwritable_runs_path(arena_home):
    """A regular file at the path of the runs directory, since root bypasses permissions."""
    arena_home.mkdir()
    (arena_home / "runs").touch()
    return f"{arena_home}{os.sep}runs"


def test_unwritable_data_directory_error_names_the_path(arena, fake_models, unwritable_runs_path):
    result = arena("debate", "Why?")
    assert result.code == 1
    assert unwritable_runs_path in result.err and "ARENA_HOME" in result.err


async def test_app_restores_the_input_if_the_log_cannot_be_created(
    fake_models, unwritable_runs_path
):
    async with run_app(LARGE_TERMINAL) as driver:
        await driver.submit_prompt("Why is it so?")
        await driver.wait_for_text("That did not work", "ARENA_HOME")
        await driver.press("enter")
        await driver.wait_until(lambda: driver.app.screen.prompt_input.text == "Why is it so?")
