"""A llama-server client that runs all questions concurrently, with one slot per conversation."""

import asyncio
import shlex
import time
from functools import partial
from itertools import chain

from openai import AsyncOpenAI

from arena.evaluation.planner import Benchmark
from arena.models.adapters import fetch_adapter
from arena.models.reference import ModelReference
from arena.models.store import fetch_gguf
from arena.schema.agent import Agent
from arena.schema.engine import Message
from implementations.llama_server import run_llama_server
from implementations.paper_protocol import run_debate
from implementations.timing import Timing

SLOT_CONTEXT_LENGTH = 1536  # tokens


def time_server(benchmark: Benchmark, server: str, extra_flags: str) -> Timing:
    """`server` is a URL, or an executable to start with the required options and `extra_flags`."""
    if ModelReference.parse(server).is_server:
        return asyncio.run(_time_debates(benchmark, server))
    with run_llama_server(server, *_build_options(benchmark), *shlex.split(extra_flags)) as url:
        return asyncio.run(_time_debates(benchmark, url))


async def _time_debates(benchmark: Benchmark, url: str) -> Timing:
    settings, lineup, timing = benchmark.settings, benchmark.lineup, Timing()
    client = AsyncOpenAI(base_url=url, api_key="none", timeout=None, max_retries=0)

    async def complete_chat(question_index: int, agent: Agent, messages: list[Message]) -> str:
        scales = [agent.adapters.get(name, 0.0) for name in lineup.adapters]
        completion = await client.chat.completions.create(
            model="default",
            messages=messages,
            max_tokens=settings.max_tokens,
            temperature=settings.temperature,
            seed=settings.seed,
            extra_body={
                "ignore_eos": True,
                "id_slot": question_index * len(lineup.debaters) + lineup.debaters.index(agent),
                "lora": [{"id": index, "scale": scale} for index, scale in enumerate(scales)],
            },
        )
        timing.prefill_tokens += completion.timings["prompt_n"]
        timing.completion_tokens += completion.timings["predicted_n"]
        return completion.choices[0].message.content

    start_time = time.perf_counter()
    await asyncio.gather(
        *(
            run_debate(benchmark, question, partial(complete_chat, question_index))
            for question_index, question in enumerate(benchmark.questions)
        )
    )
    timing.seconds = time.perf_counter() - start_time
    await client.close()
    return timing


def _build_options(benchmark: Benchmark) -> list[object]:
    model_path = fetch_gguf(benchmark.lineup.model)
    slot_count = len(benchmark.questions) * len(benchmark.lineup.debaters)
    options: dict[str, object] = {
        "--model": model_path,
        "--threads": benchmark.settings.threads,
        "--parallel": slot_count,
        "--ctx-size": slot_count * SLOT_CONTEXT_LENGTH,
    }
    if references := benchmark.lineup.adapters.values():
        adapter_paths = (fetch_adapter(reference, model_path) for reference in references)
        options["--lora"] = ",".join(map(str, adapter_paths))
    return list(chain.from_iterable(options.items()))
