"""Sequential chat completions on `llama_cpp.Llama`, with an instance per set of adapter weights."""

import asyncio
import time

import numpy as np
from llama_cpp import Llama, LogitsProcessorList

from arena.evaluation.planner import Benchmark
from arena.models.adapters import fetch_adapter, stack_adapters
from arena.models.store import fetch_gguf
from arena.schema.agent import Agent
from arena.schema.engine import Message
from implementations.paper_protocol import create_prompt_builder, run_debate
from implementations.timing import Timing, get_peak_memory_mb

CONTEXT_LENGTH = 2048  # tokens; fits the debate, and a larger value would inflate the peak memory


class TokenCountingLlama(Llama):
    """Counts the evaluated tokens, which exclude those reused from the prefix cache."""

    evaluated_token_count = 0

    def eval(self, tokens):
        self.evaluated_token_count += len(tokens)
        super().eval(tokens)


def time_llama_loop(benchmark: Benchmark, include_baseline_agent: bool = False) -> Timing:
    """`include_baseline_agent` adds that agent's single reply, as in the app's fourth pane."""
    settings, lineup, timing = benchmark.settings, benchmark.lineup, Timing()
    agents = [*lineup.debaters, *[lineup.baseline_agent] * include_baseline_agent]
    weight_keys = {_get_weights_key(agent) for agent in agents}
    models = {key: _load_model(benchmark, dict(key)) for key in weight_keys}

    async def complete_chat(agent: Agent, messages: list[Message]) -> str:
        model = models[_get_weights_key(agent)]

        def suppress_eos(_, logits):
            logits[model.token_eos()] = -np.inf
            return logits

        model.evaluated_token_count = 0
        completion = model.create_chat_completion(
            messages,
            max_tokens=settings.max_tokens,
            temperature=settings.temperature,
            logits_processor=LogitsProcessorList([suppress_eos]),
        )
        completion_tokens = completion["usage"]["completion_tokens"]
        timing.completion_tokens += completion_tokens
        # The last sampled token is not evaluated.
        timing.prefill_tokens += model.evaluated_token_count - (completion_tokens - 1)
        return completion["choices"][0]["message"]["content"]

    async def run_questions() -> None:
        for question in benchmark.questions:
            await run_debate(benchmark, question, complete_chat)
            if include_baseline_agent:
                prompt_builder = create_prompt_builder(benchmark, question)
                prompt = next(prompt_builder.build_turn_prompts(lineup.baseline_agent))
                await complete_chat(lineup.baseline_agent, list(prompt.messages))

    start_time = time.perf_counter()
    asyncio.run(run_questions())
    timing.seconds = time.perf_counter() - start_time
    timing.peak_memory_mb = get_peak_memory_mb()
    return timing


def _get_weights_key(agent: Agent) -> tuple[tuple[str, float], ...]:
    return tuple(agent.adapters.items())


def _load_model(benchmark: Benchmark, adapter_weights: dict[str, float]) -> TokenCountingLlama:
    """`Llama` takes one adapter and scale, so `adapter_weights` must be equal, and are stacked."""
    model_path, lora_options = fetch_gguf(benchmark.lineup.model), {}
    if adapter_weights:
        references = (benchmark.lineup.adapters[name] for name in adapter_weights)
        adapter_paths = [fetch_adapter(reference, model_path) for reference in references]
        (scale,) = set(adapter_weights.values())
        lora_options = {"lora_path": str(stack_adapters(adapter_paths).path), "lora_scale": scale}
    return TokenCountingLlama(
        str(model_path),
        n_ctx=CONTEXT_LENGTH,
        n_threads=benchmark.settings.threads,
        n_threads_batch=benchmark.settings.threads,
        verbose=False,
        **lora_options,
    )
