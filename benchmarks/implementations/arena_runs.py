"""arena, through the same calls as `arena bench` and the app."""

import asyncio
import re
import subprocess
import sys
import time

from arena.api.execution import execute_benchmark, execute_debate
from arena.datasets.samples import load_sample_questions
from arena.evaluation.planner import Benchmark
from arena.evaluation.session import Session
from arena.runlog.state import RunState
from arena.runlog.transcript import format_question
from arena.system.progress import ignore_progress
from implementations.timing import Timing, get_peak_memory_mb

# The end of the assistant prefix, followed by the first generated character.
_FIRST_TOKEN_PATTERN = re.compile(rb"I know that\W*\w")


def time_benchmark(benchmark: Benchmark) -> Timing:
    return _create_timing(asyncio.run(execute_benchmark(benchmark, None, ignore_progress)))


def time_live_debate(benchmark: Benchmark) -> Timing:
    """Time the only question of `benchmark`, with all four agents streaming."""
    (question,) = benchmark.questions

    async def load_and_debate() -> RunState:
        async with await Session.open(benchmark.settings, benchmark.lineup) as session:
            return await execute_debate(session, question, lambda event: None, stream=True)

    return _create_timing(asyncio.run(load_and_debate()))


def time_first_token(model: str, lineup: str, thread_count: int) -> Timing:
    """Time `arena debate` from process start to the first generated token on stdout."""
    question = format_question(load_sample_questions()[0])
    command = [sys.executable, "-m", "arena", "debate", question]
    command += ["--model", model, "--lineup", lineup, "--threads", str(thread_count)]
    start_time, output = time.perf_counter(), b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        while not _FIRST_TOKEN_PATTERN.search(output):
            output += process.stdout.read1() or sys.exit("`arena debate` exited without a reply.")
        seconds = time.perf_counter() - start_time
        process.terminate()
    return Timing(seconds)


def _create_timing(state: RunState) -> Timing:
    return Timing(
        state.elapsed_seconds, state.prefill_tokens, state.completion_tokens, get_peak_memory_mb()
    )
