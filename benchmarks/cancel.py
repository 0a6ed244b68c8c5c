"""Measure the latency from canceling a request to an idle engine, in prefill and in decoding.

python benchmarks/cancel.py [--model MODEL] [--engine torch]
"""

import argparse
import asyncio
import json
import time
from typing import get_args

from arena.config.lineups import DEFAULT_MODEL
from arena.engines.batching.engine import BatchingEngine
from arena.engines.config import EngineConfig
from arena.engines.loader import resolve_model
from arena.schema.engine import Message, Request, SamplingParams
from arena.schema.options import EngineName
from arena.system.progress import ignore_progress

PROMPT_WORDS_BY_PHASE = {"prefill": 2000, "decoding": 1}
TRIAL_COUNT = 8
SAMPLING = SamplingParams(max_tokens=500, min_tokens=500)


async def measure_max_latencies(model: str, config: EngineConfig) -> dict[str, float]:
    engine = resolve_model(model, {}, config, ignore_progress).load(config)
    assert isinstance(engine, BatchingEngine)
    max_latencies = {}
    for phase, word_count in PROMPT_WORDS_BY_PHASE.items():
        latencies = []
        for trial_index in range(TRIAL_COUNT):
            # The index comes first, so that no trial reuses a cached prefix.
            message = Message(role="user", content=f"{trial_index} " + "word " * word_count)
            task = asyncio.create_task(engine.generate(Request((message,), SAMPLING)))
            await asyncio.sleep(0.7 + 0.13 * trial_index)
            start_time = time.perf_counter()
            task.cancel()
            assert engine._loop_task
            await engine._loop_task  # finishes when no request remains
            latencies.append(time.perf_counter() - start_time)
        max_latencies[f"{phase}_s"] = round(max(latencies), 3)
    await engine.close()
    return max_latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--engine", choices=get_args(EngineName), default="llama")
    arguments = parser.parse_args()
    config = EngineConfig(engine=arguments.engine, max_num_seqs=4)
    print(json.dumps(asyncio.run(measure_max_latencies(arguments.model, config))))


if __name__ == "__main__":
    main()
