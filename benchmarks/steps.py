"""Time single llama.cpp steps by batch shape, which bound arena's throughput.

python benchmarks/steps.py [--model MODEL]
"""

import argparse
import time

from arena.config.lineups import DEFAULT_MODEL
from arena.engines.batching.scheduler import ScheduledChunk, Sequence, Slot
from arena.engines.batching.scheduler_config import create_scheduler_config
from arena.engines.config import EngineConfig
from arena.engines.llama.context import LlamaContext
from arena.engines.llama.model import LlamaModel
from arena.models.store import fetch_gguf

SLOT_COUNT = 3
CACHED_TOKENS = 448  # per conversation; typical of a second round
# The number of tokens that each conversation has in the step.
SHAPES = [(1,), (1, 1), (1, 1, 1), (3, 2, 2), (3, 3, 2), (1, 1, 30), (1, 1, 62), (64,), (256,)]


def create_chunk(slot_id: int, start: int, token_count: int) -> ScheduledChunk:
    tokens = list(range(100, 100 + token_count))
    sequence = Sequence(tokens, 0, (), ("", ""))
    return ScheduledChunk(sequence, Slot(slot_id), start, tokens, output_count=1)


def time_step(context: LlamaContext, shape: tuple[int, ...]) -> float:
    """Return the seconds of one step, and restore the KV cache."""
    start_time = time.perf_counter()
    context.decode(
        [create_chunk(slot_id, CACHED_TOKENS, count) for slot_id, count in enumerate(shape)]
    )
    seconds = time.perf_counter() - start_time
    for slot_id in range(len(shape)):
        context.truncate(slot_id, CACHED_TOKENS)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    model = LlamaModel(fetch_gguf(parser.parse_args().model))
    config = create_scheduler_config(model.memory_profile, EngineConfig(max_num_seqs=SLOT_COUNT))
    context = LlamaContext(model, config, flash_attention=True)
    chunk_length = CACHED_TOKENS // 2  # CACHED_TOKENS exceeds config.max_prefill_tokens
    for slot_id in range(SLOT_COUNT):
        for start in (0, chunk_length):
            context.decode([create_chunk(slot_id, start, chunk_length)])
    print("| rows, by conversation | seconds | rows a second |\n|---|--:|--:|")
    for shape in SHAPES:
        seconds = min(time_step(context, shape) for _ in range(2))
        print(f"| {' + '.join(map(str, shape))} | {seconds:.2f} | {sum(shape) / seconds:.0f} |")


if __name__ == "__main__":
    main()
