import signal
import subprocess
import sys

import psutil
import pytest
from typer.testing import CliRunner

from arena.builds.events import LossMeasured, parse_event
from arena.builds.state import BuildState
from arena.cli.main import app
from tests.processes import wait_for_exit
from tests.tiny_recipes import list_executed_steps, write_chats, write_recipe

# Exits with 9 if the build itself imported torch, which only its workers should.
CLI_SCRIPT = (
    "import sys; from arena.cli.main import main\n"
    "try: main()\n"
    "finally:\n"
    "    if 'torch' in sys.modules: sys.exit(9)"
)


def start_build(recipe):
    command = [sys.executable, "-c", CLI_SCRIPT, "build", recipe, "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def test_dry_run_lists_steps_and_writes_nothing(tmp_path, arena_home):
    result = CliRunner().invoke(app, ["build", write_recipe(tmp_path), "--dry-run"])
    assert result.exit_code == 0
    assert "export-linear" in result.stdout
    assert not (arena_home / "builds").exists()


def test_unknown_step_suggests_the_nearest_name(tmp_path):
    result = CliRunner().invoke(app, ["build", write_recipe(tmp_path), "--until", "registr"])
    assert "Did you mean 'register'" in str(result.exception)


def test_blocked_worker_exits_when_stdin_closes(tmp_path):
    """A worker that prints would also exit on the broken pipe, so this one is silent."""
    (job := tmp_path / "job.json").write_text("{}")
    code = (
        "import threading; from arena.schema.record import Record;"
        "from arena.builds.worker import serve_job;"
        "serve_job(Record, lambda job, reporter: threading.Event().wait())"
    )
    command = [sys.executable, "-c", code, job, "step"]
    worker = subprocess.run(command, input=b"", capture_output=True, timeout=60)
    assert (worker.returncode, worker.stderr) == (1, b"")


@pytest.mark.slow
def test_sigkill_ends_the_worker_and_training_resumes_from_its_checkpoint(tmp_path):
    write_chats(tmp_path / "ann.jsonl", "Yes")
    personas = [{"id": "ann", "data": "./ann.jsonl"}, {"id": "bob", "adapter": "./bob"}]
    recipe = write_recipe(tmp_path, personas=personas, train={"epochs": 20, "checkpoint_every": 3})
    with start_build(recipe) as killed_build:
        for event in map(parse_event, killed_build.stdout):
            if isinstance(event, LossMeasured) and event.global_step == 4:
                workers = psutil.Process(killed_build.pid).children()
                killed_build.send_signal(signal.SIGKILL)
                break
    assert workers
    wait_for_exit(workers)

    state = BuildState()
    with start_build(recipe) as resumed_build:
        for line in resumed_build.stdout:
            state.apply(parse_event(line))
    assert (resumed_build.returncode, state.lineup) == (0, "tiny")
    assert list_executed_steps(state)[0] == "train-ann"
    assert "from update 0 " not in next(line for line in state.log if "from update" in line)
    assert list(state.steps["train-ann"].losses) == list(range(1, 61))
