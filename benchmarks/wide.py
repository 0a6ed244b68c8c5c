"""Measure the time and peak memory of commands and screens, at 1× and 10× a typical input size.

    python -m benchmarks.wide --data-dir DIR [--only logs,screens,models,build]

Logs are simulated. The models are SmolLM2-135M and SmolLM2-1.7B, which has 12.7 times as many
parameters; their download is not timed. Each scale has a temporary ARENA_HOME. Run it on an
otherwise idle machine.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from arena.builds.events import StepFinished, parse_event
from arena.models.store import fetch_checkpoint
from arena.runlog.replay import get_demo_path
from arena.system.paths import get_data_directory
from arena.system.text import split_comma_separated
from benchmarks.app import ARENA_EXECUTABLE, spawn_app
from benchmarks.implementations.timing import call_in_subprocess
from tests.stats.factories import write_simulated_run
from tests.tiny_models import create_tiny_adapter

SCALES = (1, 10)
# The input sizes at scale 1.
DEBATE_COUNT = 200
QUESTION_COUNT = 1000
EXAMPLE_COUNT = 4  # per persona
EMBEDDING_QUESTION_COUNT = 10
MODELS_BY_SCALE = {1: "smollm2-135m", 10: "smollm2-1.7b"}
TERMINAL_SIZE = (50, 200)  # rows, columns
F3, F4, F5, F6 = "\x1bOR", "\x1bOS", "\x1b[15~", "\x1b[17~"


class Measurement(NamedTuple):
    label: str
    seconds: float
    memory_mb: float | None = None


def run_command(label: str, *arguments: object) -> tuple[Measurement, str]:
    """Run `arena`, and also return its stdout. `memory_mb` is its largest process's peak RSS."""
    command = [ARENA_EXECUTABLE, *map(str, arguments)]
    start_time = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    assert process.stdout
    stdout = process.stdout.read()
    _, wait_status, usage = os.wait4(process.pid, 0)
    if exit_code := os.waitstatus_to_exitcode(wait_status):
        raise SystemExit(f"`arena {' '.join(command[1:])}` exited with code {exit_code}.")
    return Measurement(label, time.perf_counter() - start_time, usage.ru_maxrss / 1000), stdout


def measure_command(label: str, *arguments: object) -> Measurement:
    return run_command(label, *arguments)[0]


def measure_build(label: str, *arguments: object) -> Iterator[Measurement]:
    """Yield the summed time of each step type, then the measurement of the entire build."""
    total, stdout = run_command(f"`build`, {label}: all", "build", "--json", *arguments)
    seconds_by_type: dict[str, float] = defaultdict(float)
    for event in map(parse_event, stdout.splitlines()):
        if isinstance(event, StepFinished) and event.step not in ("fetch", "register"):
            seconds_by_type[event.step.partition("-")[0]] += event.seconds
    for step_type, seconds in seconds_by_type.items():
        yield Measurement(f"`build`, {label}: {step_type}", seconds)
    yield total


def write_logs(scale: int) -> None:
    write_simulated_run("bench-a", scale * QUESTION_COUNT)
    for index in range(scale * DEBATE_COUNT):
        shutil.copyfile(get_demo_path(), get_data_directory() / "runs" / f"debate-{index}.jsonl")


def measure_log_commands(scale: int) -> Iterator[Measurement]:
    # The commands would inherit this process's peak RSS.
    call_in_subprocess(write_logs, scale)
    figure_directory = get_data_directory() / "figures"
    yield measure_command("`runs`", "runs")
    yield measure_command("`runs --limit 0`", "runs", "--limit", 0)
    yield measure_command("`report`", "report", "bench-a")
    yield measure_command("`report --grid all`", "report", "bench-a", "--grid", "all")
    yield measure_command("`report --figures`", "report", "bench-a", "--figures", figure_directory)
    yield measure_command("`compare`", "compare", "bench-a", "bench-a")


def measure_screens(scale: int) -> Iterator[Measurement]:
    def measure_keys(label: str, keys: str, expected_text: str) -> Measurement:
        start_time = time.perf_counter()
        child.send(keys)
        child.expect_exact(expected_text, timeout=30, searchwindowsize=2**17)
        seconds = time.perf_counter() - start_time
        return Measurement(label, seconds, psutil.Process(child.pid).memory_info().rss / 1e6)

    call_in_subprocess(write_logs, scale)
    debate_count = scale * DEBATE_COUNT
    with spawn_app(["--demo"], TERMINAL_SIZE) as child:  # --demo loads no model
        child.expect_exact("RECORDING")
        yield measure_keys("History", F3, f"{debate_count:,} of {debate_count:,}")
        yield measure_keys("History, a search", "zq", "Nothing matches")
        yield measure_keys("Stats", F4, "Alignment")
        yield measure_keys("Build", F5, "Register")
        yield measure_keys("Models", F6, "smollm2-360m")
    with spawn_app(["replay", "bench-a"], TERMINAL_SIZE) as child:
        yield measure_keys("`replay` of a bench", "", "RECORDING")
        yield measure_keys("its next question", "n", "question 2 of")


def measure_model_commands(scale: int) -> Iterator[Measurement]:
    model, data_directory = MODELS_BY_SCALE[scale], get_data_directory()
    checkpoint = fetch_checkpoint(model)
    yield measure_command("`models pull`, once downloaded", "models", "pull", model)
    personas = []
    for seed, persona_id in enumerate("abc"):
        adapter_directory = data_directory / persona_id
        create_tiny_adapter(adapter_directory, checkpoint, seed=seed, lora_b_std=0.002)
        personas.append({"id": persona_id, "adapter": str(adapter_directory)})
    merges = {"linear": {}, "ties": {"method": "ties"}}
    recipe_path = data_directory / "merges.yaml"
    recipe_path.write_text(json.dumps({"base": model, "personas": personas, "merges": merges}))
    yield from measure_build("merges", recipe_path)
    export_path = data_directory / "mix.gguf"
    yield measure_command("`models export` of a mix", "models", "export", "merges", export_path)


def measure_training(scale: int) -> Iterator[Measurement]:
    overrides = ["teach.source=mmlu", f"teach.questions={scale * EXAMPLE_COUNT}", "merges={}"]
    yield from measure_build("smoke", "smoke", *(f"--set={override}" for override in overrides))
    sample_size = scale * EMBEDDING_QUESTION_COUNT
    yield measure_command("`embeddings`", "embeddings", "--lineup", "smoke", "--mmlu", sample_size)


WORKLOADS = {
    "logs": measure_log_commands,
    "screens": measure_screens,
    "models": measure_model_commands,
    "build": measure_training,
}


def print_row(measurements: tuple[Measurement, ...]) -> None:
    """`measurements` has one item per scale."""
    time_cells = [f"{item.seconds:.1f}" for item in measurements]
    memory_cells = [f"{item.memory_mb:,.0f}" if item.memory_mb else "" for item in measurements]
    print(f"| {' | '.join([measurements[0].label, *time_cells, *memory_cells])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", type=split_comma_separated, default=list(WORKLOADS))
    parser.add_argument("--data-dir")
    arguments = parser.parse_args()
    if arguments.data_dir:
        os.environ["ARENA_DATA_DIR"] = arguments.data_dir
    print("| | usual, s | ten times, s | usual, MB | ten times, MB |\n|---|--:|--:|--:|--:|")
    for name in arguments.only:
        measurements_by_scale = []
        for scale in SCALES:
            with tempfile.TemporaryDirectory() as data_directory:
                os.environ["ARENA_HOME"] = data_directory
                measurements_by_scale.append(list(WORKLOADS[name](scale)))
        for measurements in zip(*measurements_by_scale, strict=True):
            print_row(measurements)


if __name__ == "__main__":
    main()
