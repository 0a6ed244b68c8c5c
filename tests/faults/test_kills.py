"""Recovery from SIGKILL at seeded or fixed events of an arena process, on a tiny random model."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from zlib import crc32

import psutil
import pytest

from arena.builds.distillation.teacher import read_journal
from arena.config.lineups import load_lineup
from arena.models.adapters import fetch_adapter
from arena.models.store import fetch_gguf
from arena.runlog.store import list_runs, read_events
from arena.system.hashing import hash_path
from arena.system.staging import remove_path
from tests.mock_server import MockServer
from tests.processes import wait_for_exit
from tests.tiny_models import create_tiny_checkpoint
from tests.tiny_recipes import get_step_directory, list_executed_steps, run_recipe, write_recipe

pytestmark = pytest.mark.slow


def start_arena(*arguments):
    command = [sys.executable, "-m", "arena", *map(str, arguments), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def read_turn_events():
    return [event for path in list_runs() for event in read_events(path) if event.type == "turn"]


def test_repeatedly_killed_benchmark_logs_each_turn_once(arena, tmp_path):
    rng, stored_events = random.Random(0), []
    flags = ["--sample", "--model", create_tiny_checkpoint(tmp_path / "model"), "--max-tokens", 24]
    flags += ["--methods", "debate", "--no-stop-on-consensus"]
    for _ in range(4):
        min_turn_count = len(stored_events) + rng.randint(1, 20)
        with start_arena("bench", *flags, "--threads", 1) as process:
            while len(read_turn_events()) < min_turn_count:
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
        assert read_turn_events()[: len(stored_events)] == stored_events
        stored_events, flags = read_turn_events(), ["--resume", "last"]

    report = json.loads(arena("bench", *flags, "--threads", 1, "--json").out)
    assert read_turn_events()[: len(stored_events)] == stored_events
    assert set(Counter(event.turn.key for event in read_turn_events()).values()) == {1}
    assert len(read_turn_events()) == 9 * report["total"] == 9 * report["finished"]


@pytest.fixture
def teacher_server():
    """A server whose reply depends only on the request, and not on concurrent requests."""
    with MockServer() as server:
        server.reply = lambda body: f"It is case {crc32(json.dumps(body).encode())}. So it is (B)."
        yield server


def kill_build(process):
    workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_for_exit(workers)


def wait_for_event(process, step, event_type, **fields):
    expected = {"step": step, "type": event_type} | fields
    assert any(expected.items() <= json.loads(line).items() for line in process.stdout), expected


def hash_outputs(state):
    lineup = load_lineup("tiny")
    files = {
        "examples": get_step_directory(state, "teach") / "ann.jsonl",
        "adapter": get_step_directory(state, "train-ann") / "adapter_model.safetensors",
        "exported adapter": fetch_adapter(lineup.adapters["ann"], fetch_gguf(lineup.model)),
        "merged model": lineup.baseline_agent.model,
    }
    return {name: hash_path(Path(path)) for name, path in files.items()}


def test_build_killed_in_every_step_type_matches_an_uninterrupted_build(
    tmp_path, arena_home, monkeypatch, teacher_server
):
    monkeypatch.setenv("ARENA_THREADS", "1")
    teach_config = {"source": "sample", "questions": 20, "held_out": 0, "keep_all": True}
    recipe = write_recipe(
        tmp_path,
        quant="Q8_0",
        personas=[{"id": "ann", "prompt": "You are Ann."}, {"id": "bob", "adapter": "./bob"}],
        teach=teach_config | {"teacher": teacher_server.url},
        train={"epochs": 2, "checkpoint_every": 2},
        merges={"ties": {"method": "ties"}},
    )
    teacher_server.fault = lambda body: "stall" if len(teacher_server.requests) > 15 else None
    with start_arena("build", recipe, "--until", "teach") as process:
        while not any(map(read_journal, arena_home.rglob("journal.jsonl"))):
            assert process.poll() is None
            time.sleep(0.01)
        kill_build(process)
    teacher_server.fault = lambda body: None

    kill_points = [
        ("train-ann", "loss", {"update": 3}),
        ("export-ann", "start", {}),
        ("merge-ties", "progress", {"text": "Merging with mergekit"}),
        ("export-ties", "start", {}),
    ]
    for step, event_type, fields in kill_points:
        with start_arena("build", recipe, "--until", step) as process:
            wait_for_event(process, step, event_type, **fields)
            kill_build(process)

    state = run_recipe(recipe)
    assert list_executed_steps(run_recipe(recipe)) == []
    assert not list(arena_home.rglob("*.draft"))
    resumed_digests = hash_outputs(state)
    steps = {"teach", "train-ann", "export-ann", "merge-ties", "export-ties"}
    for step in steps:
        remove_path(get_step_directory(state, step))
    uninterrupted_state = run_recipe(recipe)
    assert steps <= set(list_executed_steps(uninterrupted_state))
    assert hash_outputs(uninterrupted_state) == resumed_digests
