"""Validating an exported model against its base, by running both in llama.cpp."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arena.builds.events import StepMetrics
from arena.config.settings import load_settings
from arena.engines.batching import scheduler
from arena.engines.batching.scheduler import ScheduledChunk, Slot
from arena.engines.batching.scheduler_config import SchedulerConfig
from arena.models.gguf.header import read_gguf_header
from arena.system.errors import ArenaError
from arena.system.hardware import get_usable_core_count
from arena.system.hashing import cache_by_file

ScaledAdapters = Sequence[tuple[Path, float]]  # GGUF adapter files with their scales

# Prose outside any persona's training data. Its digits and blank lines tokenize differently if the
# pre-tokenizer has changed.
VALIDATION_TEXT = (
    "Water boils at 100 degrees Celsius at sea level, and at a lower temperature in the mountains, "
    "because the air pressure is lower there. For this reason, food takes longer to cook.\n\n"
    "1. Fill the pot with cold water.\n\n2. Bring it to the boil, and add the eggs."
)


def validate_export(
    model_path: Path,
    adapters: ScaledAdapters,
    base_path: Path,
    max_perplexity_ratio: float,
    check_tokenizer: bool,
) -> StepMetrics:
    """Return the perplexities of the model and its base, or raise ArenaError for a broken export.

    `check_tokenizer` also requires the base's token ids and chat template.
    """
    base_token_ids, base_perplexity = cache_by_file(base_path, _measure_perplexity)
    token_ids, perplexity = _measure_perplexity(model_path, adapters)
    chat_templates = {
        read_gguf_header(path).metadata.get("tokenizer.chat_template")
        for path in (model_path, base_path)
    }
    if check_tokenizer and (token_ids != base_token_ids or len(chat_templates) > 1):
        raise ArenaError("The export's tokenizer or chat template differs from the base model's.")
    # The negated comparison also rejects NaN.
    if not perplexity <= max_perplexity_ratio * base_perplexity:
        raise ArenaError(
            f"The export's perplexity ({perplexity:,.1f}) exceeds max_perplexity_ratio "
            f"({max_perplexity_ratio:g}) times the base model's ({base_perplexity:,.1f}).",
            "Lower train.learning_rate or the merge's 'scale', or raise max_perplexity_ratio.",
        )
    return {"perplexity": perplexity, "base_perplexity": base_perplexity}


def compute_logits(
    model_path: Path, text: str, adapters: ScaledAdapters = ()
) -> tuple[list[int], NDArray[np.float32]]:
    """Return the token ids of a short `text`, and the next-token logits at each position."""
    from arena.engines.llama.context import LlamaContext
    from arena.engines.llama.model import LlamaModel
    from arena.engines.llama.tokenizer import LlamaTokenizer

    with closing(LlamaModel(model_path)) as model:
        tokenizer = LlamaTokenizer(model)
        token_ids = [tokenizer.bos_token_id] * tokenizer.add_bos_token + tokenizer.encode(text)
        token_count = len(token_ids)
        config = SchedulerConfig(
            context_length=token_count,
            kv_cache_tokens=token_count,
            max_num_seqs=1,
            threads=load_settings().threads or get_usable_core_count(),
            max_decode_tokens=token_count,
            max_streaming_tokens=token_count,
            max_prefill_tokens=token_count,
            weight_load_cost=0,
        )
        sequence = scheduler.Sequence(token_ids, token_count, (), ("", ""))
        chunk = ScheduledChunk(sequence, Slot(0), 0, token_ids, token_count)
        with closing(LlamaContext(model, config, flash_attention=True)) as context:
            handles = [model.load_adapter(path) for path, _ in adapters]
            context.set_adapters(handles, [scale for _, scale in adapters])
            return token_ids, np.array(context.decode([chunk]))


def _measure_perplexity(model_path: Path, adapters: ScaledAdapters = ()) -> tuple[list[int], float]:
    """Return the token ids of VALIDATION_TEXT and the model's perplexity on it."""
    token_ids, logits = compute_logits(model_path, VALIDATION_TEXT, adapters)
    target_logits = logits[np.arange(len(token_ids) - 1), token_ids[1:]]
    # NaN is a valid result, which `validate_export` rejects.
    with np.errstate(invalid="ignore"):
        cross_entropy = float(np.mean(np.logaddexp.reduce(logits[:-1], axis=1) - target_logits))
    return token_ids, math.exp(min(cross_entropy, 100))
