"""The inner products of the personas' weight deltas."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arena.embeddings.hidden_state_spec import HiddenStateSpec, get_cache_path
from arena.models.checkpoint import StoredTensor, read_checkpoint_tensors
from arena.models.lora import Matrix, read_lora_factors, read_peft_config
from arena.system.staging import create_atomically

# By tensor name, the lazily computed terms that sum to its delta.
DeltaTerms = dict[str, list[Callable[[], Matrix]]]


def compute_gram_matrix(
    personas: Sequence[HiddenStateSpec], base: HiddenStateSpec
) -> NDArray[np.float64]:
    """Return the pairwise inner products of the deltas over all weights, cached on disk."""

    def write_gram_matrix(staging_path: Path) -> None:
        persona_terms = [_get_delta_terms(persona, base) for persona in personas]
        gram_matrix = np.zeros((len(personas), len(personas)))
        for name in set().union(*persona_terms):
            deltas = [
                np.ravel(sum(compute_term() for compute_term in terms.get(name, ())))
                for terms in persona_terms
            ]
            rows = np.stack(np.broadcast_arrays(*deltas), dtype=np.float64)
            gram_matrix += rows @ rows.T
        staging_path.write_text(json.dumps(gram_matrix.tolist()))

    cache_path = get_cache_path([spec.weights_hash for spec in (base, *personas)], ".json")
    return np.array(json.loads(create_atomically(cache_path, write_gram_matrix).read_bytes()))


def _get_delta_terms(persona: HiddenStateSpec, base: HiddenStateSpec) -> DeltaTerms:
    terms: DeltaTerms = {}
    if persona.checkpoint != base.checkpoint:
        base_tensors = read_checkpoint_tensors(base.checkpoint)
        persona_tensors = read_checkpoint_tensors(persona.checkpoint)
        for name in base_tensors.keys() & persona_tensors.keys():
            terms[name] = [partial(_subtract_tensors, persona_tensors[name], base_tensors[name])]
    for directory, adapter_scale in persona.adapter_scales.items():
        config = read_peft_config(directory)
        for module, (lora_a, lora_b) in read_lora_factors(directory).items():
            scale = adapter_scale * config.get_scale(module, lora_a.shape[0])
            term = partial(_multiply_factors, scale, lora_b, lora_a)
            terms.setdefault(f"{module}.weight", []).append(term)
    return terms


def _subtract_tensors(tensor: StoredTensor, base_tensor: StoredTensor) -> Matrix:
    return tensor.read_float32() - base_tensor.read_float32()


def _multiply_factors(scale: float, lora_b: StoredTensor, lora_a: StoredTensor) -> Matrix:
    product: Matrix = scale * lora_b.read_float32() @ lora_a.read_float32()
    return product
