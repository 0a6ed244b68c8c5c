"""Measure arena's CPU time per turn, and its memory, against a server with no latency.

    python -m benchmarks.overhead --data-dir DIR [--questions 14042]

It runs a debate benchmark, then sends a sample of its requests through the `openai` client alone.
The difference is arena's overhead. The server is the tests' mock, in a separate process.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import AsyncGenerator
from typing import Any
from unittest.mock import patch

import openai
import psutil

from arena.datasets.selection import QuestionSelection
from arena.engines.server.client import ServerClient
from arena.engines.server.engine import DEFAULT_MAX_REQUESTS
from arena.engines.server.sse import Json
from arena.evaluation.planner import plan_benchmark
from arena.runlog.events import Event, QuestionFinished
from tests.mock_server import MockServer

MAX_RECORDED_REQUESTS = 3000


async def measure_benchmark(
    url: str, arguments: argparse.Namespace
) -> tuple[dict[str, Any], list[Json]]:
    """Return the metrics, and the bodies of the first MAX_RECORDED_REQUESTS requests."""
    flags = {"model": url, "data_dir": arguments.data_dir, "stop_on_consensus": False}
    benchmark = plan_benchmark(QuestionSelection("mmlu", arguments.questions), flags, ["debate"])
    sampled_counts = {arguments.questions * percent // 100 for percent in (10, 50, 100)}
    rss_mb_by_count: dict[int, int] = {}
    request_bodies: list[Json] = []
    stream_chat = ServerClient.stream_chat

    def sample_memory(event: Event) -> None:
        if (
            isinstance(event, QuestionFinished)
            and (finished_count := len(run.state.question_results)) in sampled_counts
        ):
            rss_mb_by_count[finished_count] = round(psutil.Process().memory_info().rss / 1e6)

    def record_request(client: ServerClient, body: Json, **options: Any) -> AsyncGenerator[Json]:
        if len(request_bodies) < MAX_RECORDED_REQUESTS:
            request_bodies.append(body | {"stream": True})
        return stream_chat(client, body, **options)

    async with benchmark.open(sample_memory) as run:
        with patch.object(ServerClient, "stream_chat", record_request):
            start_time = time.process_time()
            await run.run_all_questions()
            cpu_seconds = time.process_time() - start_time
    results = run.state.question_results.values()
    turn_count = sum(result.method_results["debate"].turn_count for result in results)
    metrics = {
        "turns": turn_count,
        "cpu_ms": 1000 * cpu_seconds / turn_count,
        "resident_mb": rss_mb_by_count,
    }
    return metrics, request_bodies


async def measure_client(url: str, request_bodies: list[Json]) -> float:
    """Return the CPU milliseconds per request. As in arena, chunks are dicts, which is fastest."""
    pending_bodies = iter(request_bodies)

    async def send_requests(client: openai.AsyncOpenAI) -> None:
        for body in pending_bodies:
            stream = await client.post(
                "/chat/completions",
                body=body,
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async for _ in stream:
                pass

    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
        start_time = time.process_time()
        await asyncio.gather(*(send_requests(client) for _ in range(DEFAULT_MAX_REQUESTS)))
        return 1000 * (time.process_time() - start_time) / len(request_bodies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--questions", type=int, default=14_042)
    parser.add_argument("--data-dir")
    arguments = parser.parse_args()
    server = MockServer(record_requests=False)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["ARENA_HOME"] = data_directory
        metrics, request_bodies = asyncio.run(measure_benchmark(server.url, arguments))
    client_ms = asyncio.run(measure_client(server.url, request_bodies))
    print(json.dumps(metrics | {"client_ms": client_ms, "own_ms": metrics["cpu_ms"] - client_ms}))


if __name__ == "__main__":
    main()
