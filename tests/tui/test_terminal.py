"""End-to-end tests in a pseudo-terminal, with a real model or a mock Hub."""

import os

import pexpect
import psutil
import pytest

from arena.runlog.store import list_runs, load_state
from tests.tui.terminal import ARENA, LEAVE_ALTERNATE_SCREEN, SHOW_CURSOR, Terminal

pytestmark = pytest.mark.slow


@pytest.fixture
def process_factory():
    children = []

    def spawn_arena(*arguments):
        environment = os.environ | {"TERM": "xterm-256color"}
        children.append(
            pexpect.spawn(ARENA, list(arguments), 300, env=environment, encoding="utf-8")
        )
        return children[-1]

    yield spawn_arena
    for child in children:
        child.close(force=True)


def quit_with_key(child, key):
    child.send(key)
    child.expect(pexpect.EOF)
    assert LEAVE_ALTERNATE_SCREEN in child.before and SHOW_CURSOR in child.before
    assert "Traceback" not in child.before
    child.close()
    assert child.exitstatus == 0


@pytest.mark.filterwarnings("ignore:.*use of forkpty:DeprecationWarning")
def test_first_download_of_process_succeeds_in_app(hub, tmp_path, monkeypatch):
    """Requires a new process: tqdm creates its lock once, with the first progress bar."""
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    with Terminal("--model", "maker/tiny", columns=80, rows=24, cwd=tmp_path) as terminal:
        terminal.wait_for_pattern("Download the model")
        terminal.press("Enter", "● Ready|That did not work")
        assert "● Ready" in terminal.text
        terminal.quit()


def test_repeated_cancellation_leaks_nothing_and_final_debate_replays(real_model, process_factory):
    length_flags = ("--min-tokens", "12", "--max-tokens", "12")
    child = process_factory(
        "--model", str(real_model), "--threads", "1", "--rounds", "2", *length_flags
    )
    child.expect_exact("Ready")
    process = psutil.Process(child.pid)
    child.send("Which is prime? A) 4 B) 7\r")
    descriptor_counts = []
    for _ in range(20):
        child.expect_exact("▶ Round")
        child.send("\x1b")
        child.expect_exact(["Stopped", "Finished"])  # the debate can finish before Esc arrives
        descriptor_counts.append(process.num_fds())
        child.send("\x1b[A")  # Up recalls the question
        child.expect_exact("Which is prime?")
        child.send("\r")
    child.expect_exact("Finished")
    assert descriptor_counts[-1] <= descriptor_counts[0] + 2 and not process.children()
    quit_with_key(child, "\x11")

    last_state, *stopped_states = map(load_state, list_runs())
    assert last_state.question_results["typed"].method_results["debate"].answer in ("A", "B")
    assert last_state.completion_tokens >= 7 * 12
    assert any(not state.is_complete for state in stopped_states)

    replay = process_factory("replay", "last", "--speed", "50")
    replay.expect_exact("RECORDING")
    replay.expect_exact("■")
    quit_with_key(replay, "\x1b")
