"""Computing last-token hidden states with torch, with one checkpoint in memory at a time."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from arena.config.settings import Settings
from arena.embeddings.geometry import HiddenStates
from arena.embeddings.hidden_state_spec import HiddenStateSpec
from arena.engines.batching.chat_template import ChatTemplate
from arena.engines.torch.model import TorchModel
from arena.engines.torch.tokenizer import TorchTokenizer
from arena.system.errors import InputError
from arena.system.hardware import get_usable_core_count
from arena.system.progress import OnProgress, Progress
from arena.system.staging import create_atomically

MAX_CPU_BATCH_TOKENS = 768  # including padding; larger batches are no faster on a CPU
MAX_GPU_BATCH_TOKENS = 8192


def cache_hidden_states(
    specs: Sequence[HiddenStateSpec], settings: Settings, on_progress: OnProgress
) -> None:
    """Compute and save the states one spec at a time, so an interruption loses at most one."""
    torch.set_num_threads(settings.threads or get_usable_core_count())
    checkpoints = list(dict.fromkeys(spec.checkpoint for spec in specs))
    chat_templates = {path: ChatTemplate(str(path), TorchTokenizer(path)) for path in checkpoints}
    jobs = [
        (spec, [chat_templates[spec.checkpoint].encode(chat) for chat in spec.chats])
        for spec in specs
    ]
    total_tokens = sum(len(prompt) for _, prompts in jobs for prompt in prompts)
    processed_tokens = 0

    def report_tokens(token_count: int) -> None:
        nonlocal processed_tokens
        processed_tokens += token_count
        on_progress(Progress("Reading hidden states", processed_tokens / total_tokens))

    for checkpoint in checkpoints:
        on_progress(Progress("Loading a model"))
        model_jobs = [(spec, prompts) for spec, prompts in jobs if spec.checkpoint == checkpoint]
        adapters = list(
            dict.fromkeys(path for spec, _ in model_jobs for path in spec.adapter_scales)
        )
        model = TorchModel(checkpoint, adapters, settings.device)
        report_tokens(0)
        for spec, prompts in model_jobs:
            model.set_scales([[spec.adapter_scales.get(path, 0) for path in adapters]])
            _save_states(spec.cache_path, compute_last_token_states(model, prompts, report_tokens))
        model.close()


def compute_last_token_states(
    model: TorchModel, prompts: Sequence[list[int]], on_tokens: Callable[[int], None]
) -> HiddenStates:
    """Return a prompt × layer × dimension array. `on_tokens` receives each batch's token count."""
    context_length = getattr(model.config, "max_position_embeddings", None)
    if context_length and (max_length := max(map(len, prompts))) > context_length:
        raise InputError(
            f"A question has {max_length:,} tokens, "
            f"which exceeds the model's context length of {context_length:,}."
        )
    states_by_index: dict[int, HiddenStates] = {}
    max_tokens = MAX_CPU_BATCH_TOKENS if model.device.type == "cpu" else MAX_GPU_BATCH_TOKENS
    for indices in _batch_by_length([len(prompt) for prompt in prompts], max_tokens):
        lengths = torch.tensor([len(prompts[index]) for index in indices])
        # With causal attention, right padding needs no attention mask.
        sequences = [torch.tensor(prompts[index]) for index in indices]
        input_ids = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True).to(model.device)
        with torch.inference_mode():
            output = model.network.base_model(input_ids, output_hidden_states=True, use_cache=False)
        layer_states = [layer[range(len(indices)), lengths - 1] for layer in output.hidden_states]
        batch_states = torch.stack(layer_states, dim=1).float().cpu().numpy()
        states_by_index |= dict(zip(indices, batch_states, strict=True))
        on_tokens(int(lengths.sum()))
    return np.stack([states_by_index[index] for index in range(len(prompts))])


def _batch_by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Yield the indices of prompts of similar length, up to `max_tokens` with padding."""
    indices: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if indices and (len(indices) + 1) * lengths[index] > max_tokens:
            yield indices
            indices = []
        indices.append(index)
    yield indices


def _save_states(path: Path, states: HiddenStates) -> None:
    def write_array(staging_path: Path) -> None:
        with staging_path.open("wb") as file:
            np.save(file, states)

    create_atomically(path, write_array)
