"""Measure the app in a pseudo-terminal: first frame, key latency, throughput and memory.

    python benchmarks/app.py [--model MODEL] [--only frame,keys,tokens,memory]

ARENA_HOME is a temporary directory, so your history is unchanged. Run it on an otherwise idle
machine. It requires pexpect, from the `dev` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import pexpect
import psutil

from arena.config.lineups import list_lineups, select_lineup
from arena.config.settings import load_settings
from arena.models.store import fetch_gguf
from arena.runlog.store import list_runs, load_state

ARENA_EXECUTABLE = str(Path(sys.executable).with_name("arena"))
QUESTION = "Which organ makes insulin? A) The liver B) The pancreas C) The spleen D) The thyroid"
PROBE_CHARACTERS = "жщъыэюяђћџ"  # absent from replies, so that a match is the echo of a key
BACKSPACE = "\x7f"
TIMEOUT_SECONDS = 900


@contextmanager
def spawn_app(flags: list[str], terminal_size: tuple[int, int]) -> Generator[pexpect.spawn]:
    """`terminal_size` is (rows, columns)."""
    child = pexpect.spawn(
        ARENA_EXECUTABLE,
        flags,
        TIMEOUT_SECONDS,
        maxread=2**16,
        env=os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
        encoding="utf-8",
        dimensions=terminal_size,
    )
    child.delaybeforesend = child.delayafterread = None
    try:
        yield child
        child.sendcontrol("q")
        child.expect(pexpect.EOF)
    finally:
        child.close(force=True)


def drain_output(child: pexpect.spawn, seconds: float) -> None:
    """Read output for `seconds`, since the app blocks when the terminal's buffer is full."""
    child.expect(pexpect.TIMEOUT, timeout=seconds, searchwindowsize=1)


def build_length_flags(token_count: int) -> list[str]:
    return ["--min-tokens", str(token_count), "--max-tokens", str(token_count)]


def measure_first_frame(flags: list[str], arguments: argparse.Namespace) -> dict[str, float]:
    """Measure from process start until the prompt input, which is below the panes, is rendered."""
    durations = []
    for _ in range(arguments.repeats + 1):
        start_time = time.perf_counter()
        with spawn_app(flags, arguments.size) as child:
            child.expect_exact("become choices")
            durations.append(time.perf_counter() - start_time)
    del durations[0]  # the warm-up
    return {"median_s": median(durations), "max_s": max(durations)}


def measure_key_latency(flags: list[str], arguments: argparse.Namespace) -> dict[str, float]:
    """Measure from a key press until its character is rendered, while all four panes stream."""
    latencies_ms = []
    with spawn_app([*flags, *build_length_flags(1000), QUESTION], arguments.size) as child:
        child.expect_exact("Round 1 of")
        drain_output(child, arguments.prefill)
        for index in range(arguments.keys):
            character = PROBE_CHARACTERS[index % len(PROBE_CHARACTERS)]
            start_time = time.perf_counter()
            child.send(character)
            child.expect_exact(character)
            latencies_ms.append(1000 * (time.perf_counter() - start_time))
            child.send(BACKSPACE)
            # The jitter keeps key presses from synchronizing with the app's refresh timer.
            drain_output(child, 0.1 + index % 7 / 100)
        if load_state(list_runs()[0]).completion_tokens:
            raise SystemExit(
                f"A turn finished before the last key press. Lower --keys ({arguments.keys})."
            )
    p95_ms = quantiles(latencies_ms, n=20, method="inclusive")[-1]
    return {"median_ms": median(latencies_ms), "p95_ms": p95_ms, "max_ms": max(latencies_ms)}


def measure_throughput(flags: list[str], arguments: argparse.Namespace) -> dict[str, float]:
    """Run one debate in each of three modes, interleaved, and read the throughput from its log.

    `headless` streams to a pipe. `json` does not stream, which allows prefill-only steps.
    """
    flags = [*flags, *build_length_flags(arguments.tokens), QUESTION]
    throughputs_by_mode: dict[str, list[float]] = {"headless": [], "json": [], "app": []}
    for _ in range(arguments.repeats):
        for mode, mode_flags in (("json", ["--json"]), ("headless", [])):
            command = [ARENA_EXECUTABLE, "debate", *mode_flags, *flags]
            subprocess.run(command, check=True, capture_output=True)
            throughputs_by_mode[mode].append(_read_latest_throughput())
        with spawn_app(flags, arguments.size) as child:
            child.expect_exact("Finished", searchwindowsize=2**17)
        throughputs_by_mode["app"].append(_read_latest_throughput())
    medians = {f"{mode}_per_s": median(values) for mode, values in throughputs_by_mode.items()}
    return medians | {"share": medians["app_per_s"] / medians["headless_per_s"]}


def measure_memory(flags: list[str], arguments: argparse.Namespace) -> dict[str, float]:
    """Return the RSS in MB after 10%, 50% and 100% of `--debates` short debates."""
    rss_mb = {}
    sampled_counts = {max(1, arguments.debates * percent // 100) for percent in (10, 50, 100)}
    with spawn_app([*flags, *build_length_flags(4), "--rounds", "2"], arguments.size) as child:
        child.expect_exact("Ready")
        for debate_count in range(1, arguments.debates + 1):
            previous_paths = list_runs()[:1]
            child.sendcontrol("n")
            while (paths := list_runs()[:1]) == previous_paths or not _is_complete(paths[0]):
                drain_output(child, 0.2)
            if debate_count in sampled_counts:
                rss_bytes = psutil.Process(child.pid).memory_info().rss
                rss_mb[f"after_{debate_count}_mb"] = rss_bytes / 1e6
    return rss_mb


def _is_complete(run_path: Path) -> bool:
    return load_state(run_path).is_complete


def _read_latest_throughput() -> float:
    """Return the completion tokens per second of the most recent run."""
    state = load_state(list_runs()[0])
    return state.completion_tokens / state.elapsed_seconds


MEASUREMENTS = {
    "frame": measure_first_frame,
    "keys": measure_key_latency,
    "tokens": measure_throughput,
    "memory": measure_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model")
    parser.add_argument("--lineup")
    parser.add_argument("--threads")
    parser.add_argument("--only", default=",".join(MEASUREMENTS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keys", type=int, default=60)
    parser.add_argument("--prefill", type=float, default=5, help="seconds before the first key")
    parser.add_argument("--tokens", type=int, default=32, help="per turn")
    parser.add_argument("--debates", type=int, default=200)
    parser.add_argument("--size", type=int, nargs=2, default=(50, 200), metavar=("ROWS", "COLUMNS"))
    arguments = parser.parse_args()

    lineup = select_lineup(load_settings({"model": arguments.model, "lineup": arguments.lineup}))
    flags = ["--model", str(fetch_gguf(lineup.model))]
    flags += ["--lineup", str(list_lineups().get(lineup.name, arguments.lineup))]
    flags += ["--threads", arguments.threads] if arguments.threads else []
    results: dict[str, object] = {"model": lineup.model, "lineup": lineup.name}
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["ARENA_HOME"] = data_directory
        for name in arguments.only.split(","):
            metrics = MEASUREMENTS[name](flags, arguments)
            results[name] = {key: round(value, 3) for key, value in metrics.items()}
            print(name, results[name], file=sys.stderr)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
