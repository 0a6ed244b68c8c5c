import numpy as np
import pytest

from tests.tiny_models import create_tiny_adapter, create_tiny_checkpoint

pytestmark = pytest.mark.slow


def test_batched_states_match_unbatched_transformers(tmp_path):
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    from arena.embeddings.hidden_states import compute_last_token_states
    from arena.engines.torch.model import TorchModel

    base = create_tiny_checkpoint(tmp_path / "base")
    adapters = [
        create_tiny_adapter(tmp_path / str(seed), base, seed=seed, lora_b_std=0.3)
        for seed in (0, 1)
    ]
    model = TorchModel(base, adapters, "cpu")
    model.set_scales([[0, 1]])
    prompts = [list(range(5, 5 + length)) for length in (40, 3, 400, 17)]
    batch_token_counts = []
    states = compute_last_token_states(model, prompts, batch_token_counts.append)
    assert batch_token_counts == [60, 400]
    peft_model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), adapters[1])
    for prompt, actual in zip(prompts, states, strict=True):
        with torch.no_grad():
            layers = peft_model(torch.tensor([prompt]), output_hidden_states=True).hidden_states
        np.testing.assert_allclose(actual, [layer[0, -1].numpy() for layer in layers], atol=1e-4)
