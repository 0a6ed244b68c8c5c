"""Exit of the installed command on a signal, and on a hangup of its pseudo-terminal."""

import os
import signal
from functools import partial
from pathlib import Path

import psutil
import pytest

from arena.runlog.store import list_runs, load_state
from tests.mock_server import MockServer
from tests.processes import wait_for_exit
from tests.tui.terminal import Terminal

pytestmark = [
    pytest.mark.slow,
    # The forked child only sets its signal mask, so the mock server's thread cannot deadlock it.
    pytest.mark.filterwarnings("ignore:.*use of forkpty:DeprecationWarning"),
]


def stall_second_round(body):
    has_peer_reply = any("It follows" in message["content"] for message in body["messages"][-1:])
    return "stall" if has_peer_reply else None


@pytest.fixture
def start_debate(tmp_path):
    with MockServer() as server:
        server.fault = stall_second_round
        arguments = ("Which is prime? A) 4 B) 7", "--model", server.url)
        yield partial(Terminal, *arguments, columns=80, rows=24, cwd=tmp_path)


def close_terminal(terminal):
    """Close the master side. Its descriptor stays valid, since pexpect closes it later."""
    with Path(os.devnull).open("rb") as null_device:
        os.dup2(null_device.fileno(), terminal.child.child_fd)


def assert_first_round_is_logged():
    (question_state,) = load_state(list_runs()[0]).question_states.values()
    agent_ids = {key.agent_id for key in question_state.turns if key.round == 1}
    assert len(agent_ids - {"base"}) == 3


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGTERM], ids=["HUP", "TERM"])
def test_signal_exits_and_restores_terminal(start_debate, signal_number):
    with start_debate() as terminal:
        terminal.wait_for_pattern("▶ Round 2")
        terminal.child.kill(signal_number)
        terminal.assert_clean_exit(128 + signal_number)
    assert_first_round_is_logged()


@pytest.mark.parametrize("blocked_signals", [[], [signal.SIGHUP]], ids=["with HUP", "without HUP"])
def test_hangup_exits_during_debate(start_debate, blocked_signals):
    block_signals = partial(signal.pthread_sigmask, signal.SIG_BLOCK, blocked_signals)
    with start_debate(preexec_fn=block_signals) as terminal:
        terminal.wait_for_pattern("▶ Round 2")
        process = psutil.Process(terminal.child.pid)
        close_terminal(terminal)
        wait_for_exit([process])
        assert terminal.child.wait() == 128 + signal.SIGHUP
    assert_first_round_is_logged()


def test_hangup_exits_while_frames_are_written(tmp_path):
    block_sighup = partial(signal.pthread_sigmask, signal.SIG_BLOCK, [signal.SIGHUP])
    with Terminal("--demo", columns=80, rows=24, cwd=tmp_path, preexec_fn=block_sighup) as terminal:
        terminal.wait_for_pattern("▍")
        process = psutil.Process(terminal.child.pid)
        close_terminal(terminal)
        wait_for_exit([process])
        assert terminal.child.wait() == 128 + signal.SIGHUP
