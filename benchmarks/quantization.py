"""Compare K-quants with Q8_0: agreement of MMLU answers, and the speed of llama.cpp's steps.

python benchmarks/quantization.py agreement MODEL --data-dir DIR
python benchmarks/quantization.py speed MODEL

Answers are cached, so an interrupted `agreement` continues. Run `speed` on an idle machine.
"""

import argparse
import asyncio
import json
import time
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

from arena.config.lineups import load_lineup
from arena.config.settings import Settings
from arena.datasets.mmlu import load_mmlu
from arena.datasets.sampling import subsample_questions
from arena.engines.batching.scheduler import ScheduledChunk, Sequence, Slot
from arena.engines.batching.scheduler_config import create_scheduler_config
from arena.engines.config import EngineConfig
from arena.engines.llama import engine as llama_engine
from arena.engines.llama.context import LlamaContext
from arena.engines.llama.model import LlamaModel
from arena.methods.prompt_builder import PromptBuilder
from arena.methods.templates import load_templates
from arena.models.store import fetch_gguf
from arena.schema.engine import Request, SamplingParams
from arena.schema.question import Question
from arena.system.paths import get_data_directory

# The quantization and whether it is repacked. On x86, llama.cpp repacks only Q4_K of these types.
VARIANTS = [
    ("Q8_0", False),
    ("Q4_K_M", False),
    ("Q5_K_M", False),
    ("Q6_K", False),
    ("Q4_K_M", True),
]
QUESTION_COUNT = 200
MAX_QUESTION_CHARACTERS = 500  # with the choices
BATCH_SIZE = 10
PREFILL_TOKENS = 192
DECODE_BATCH_SIZES = (1, 4, 16, 32)


def select_questions(data_directory: str | None) -> list[Question]:
    questions = [
        question
        for question in load_mmlu("validation", data_dir=data_directory)
        if len(question.text) + sum(map(len, question.choices)) <= MAX_QUESTION_CHARACTERS
    ]
    return subsample_questions(questions, QUESTION_COUNT, seed=0)


async def collect_answers(
    reference: str, repack: bool, questions: list[Question], config: EngineConfig
) -> list[str]:
    """Return the most probable letter for each question, as the `direct` method reads it."""
    file_name = f"{reference.replace(':', '-')}-{repack}.json"
    cache_path = get_data_directory() / "cache" / "quantization" / file_name
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    probs_by_id = json.loads(cache_path.read_text()) if cache_path.exists() else {}
    if pending := [question for question in questions if question.id not in probs_by_id]:
        with patch.object(llama_engine, "should_repack", return_value=repack):
            engine = llama_engine.load_llama_engine(fetch_gguf(reference), {}, config)
        plan = Settings().to_plan(load_lineup("plain"), load_templates())

        async def answer_question(question: Question) -> None:
            prompt = next(PromptBuilder(question, plan).build_direct_prompts())
            request = Request(
                prompt.messages,
                SamplingParams(max_tokens=0),
                assistant_prefix=prompt.assistant_prefix,
                labels=question.labels,
                conversation=(question.id, "direct"),
            )
            probs_by_id[question.id] = (await engine.generate(request)).label_probs[0]
            engine.release_kv_cache(question.id)

        for start in range(0, len(pending), BATCH_SIZE):
            await asyncio.gather(*map(answer_question, pending[start : start + BATCH_SIZE]))
            cache_path.write_text(json.dumps(probs_by_id))
        await engine.close()
    all_probs = [probs_by_id[question.id] for question in questions]
    return [max(probs, key=probs.get) for probs in all_probs]


def print_agreement(model: str, data_directory: str | None, config: EngineConfig) -> None:
    questions = select_questions(data_directory)
    targets = [question.target for question in questions]
    baseline_answers = None
    print("| weights | same answer as Q8_0, % | correct, % |\n|---|--:|--:|")
    for quant, repack in VARIANTS:
        answers = asyncio.run(collect_answers(f"{model}:{quant}", repack, questions, config))
        baseline_answers = baseline_answers or answers
        percentages = [
            f"{100 * sum(map(str.__eq__, answers, expected, strict=True)) / len(answers):.1f}"
            for expected in (baseline_answers, targets)
        ]
        print_row(quant, repack, percentages)


def time_steps(reference: str, repack: bool, config: EngineConfig) -> list[float]:
    """Return the best of three times of a prefill, then of each decode step after that prompt."""

    def time_step(start: int, token_count: int, sequence_count: int) -> float:
        tokens = list(range(100, 100 + token_count))
        sequence = Sequence(tokens, 0, (), ("", ""))
        chunks = [
            ScheduledChunk(sequence, Slot(index), start, tokens, 1)
            for index in range(sequence_count)
        ]
        durations = []
        for _ in range(3):
            for index in range(sequence_count):
                context.truncate(index, start)
            start_time = time.perf_counter()
            context.decode(chunks)
            durations.append(time.perf_counter() - start_time)
        return min(durations)

    with closing(LlamaModel(fetch_gguf(reference), repack=repack)) as model:
        scheduler_config = create_scheduler_config(model.memory_profile, config)
        with closing(LlamaContext(model, scheduler_config, flash_attention=True)) as context:
            prefill_seconds = time_step(0, PREFILL_TOKENS, 1)
            for index in range(1, scheduler_config.max_num_seqs):
                context.copy_prefix(0, index, PREFILL_TOKENS)
            return [prefill_seconds, *(time_step(PREFILL_TOKENS, 1, n) for n in DECODE_BATCH_SIZES)]


def print_speed(model: str, config: EngineConfig) -> None:
    columns = ["weights", "prefill, tokens/s", *(f"{size} rows, ms" for size in DECODE_BATCH_SIZES)]
    print(f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")
    for quant, repack in VARIANTS:
        prefill_seconds, *decode_seconds = time_steps(f"{model}:{quant}", repack, config)
        values = [PREFILL_TOKENS / prefill_seconds, *(1000 * seconds for seconds in decode_seconds)]
        print_row(quant, repack, [f"{value:.0f}" for value in values])


def print_row(quant: str, repack: bool, cells: list[str]) -> None:
    print(f"| {quant}{', repacked' * repack} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measurement", choices=["agreement", "speed"])
    parser.add_argument("model")
    parser.add_argument("--data-dir")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    config = EngineConfig(threads=arguments.threads, device="cpu", max_num_seqs=BATCH_SIZE)
    if arguments.measurement == "speed":
        print_speed(arguments.model, replace(config, max_num_seqs=max(DECODE_BATCH_SIZES)))
    else:
        print_agreement(arguments.model, arguments.data_dir, config)


if __name__ == "__main__":
    main()
