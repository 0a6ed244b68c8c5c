import shutil

import numpy as np
import pytest

from arena.builds.export_validation import compute_logits
from arena.models.adapters import fetch_adapter, is_different_base, stack_adapters
from arena.models.gguf.export import export_gguf
from arena.models.lora import read_gguf_adapter
from arena.models.store import fetch_gguf
from arena.system.errors import InputError
from tests.tiny_models import (
    ATTENTION_MODULES,
    CORPUS,
    MLP_MODULES,
    create_tiny_adapter,
    create_tiny_checkpoint,
)

TEXT = CORPUS[0]


@pytest.fixture
def checkpoint(tmp_path):
    return create_tiny_checkpoint(tmp_path / "model")


@pytest.fixture
def base(checkpoint):
    return fetch_gguf(f"{checkpoint}:F32")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("llama", {"modules": ATTENTION_MODULES + MLP_MODULES}),
        ("llama", {"modules": ("q_proj", "k_proj"), "use_rslora": True}),
        ("llama", {"alpha_pattern": {"v_proj": 32, r"layers\.1\.self_attn\.o_proj": 1}}),
        ("qwen3", {"layers": (1,), "lora_b_std": 0.05}),
        ("smollm3", {"modules": ATTENTION_MODULES + MLP_MODULES}),
        ("granite", {"modules": ATTENTION_MODULES + MLP_MODULES, "lora_b_std": 0.2}),
    ],
)
def test_converted_adapter_matches_peft_logits(tmp_path, architecture, options):
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    checkpoint = create_tiny_checkpoint(tmp_path / "model", architecture)
    directory = create_tiny_adapter(tmp_path / "adapter", checkpoint, **options)
    base = fetch_gguf(f"{checkpoint}:F32")
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(checkpoint), directory)
    shutil.rmtree(checkpoint)  # the conversion must not read the checkpoint

    token_ids, logits = compute_logits(base, TEXT, [(fetch_adapter(str(directory), base), 1)])
    with torch.no_grad():
        expected = model(torch.tensor([token_ids])).logits[0].numpy()
    adapter_effect = np.std(expected - compute_logits(base, TEXT)[1])
    assert np.std(logits - expected) < adapter_effect / 20


def test_stack_concatenates_adapters_along_rank_dimension(tmp_path, checkpoint, base):
    directories = [
        create_tiny_adapter(
            tmp_path / "a", checkpoint, seed=1, rank=2, modules=("q_proj", "up_proj")
        ),
        create_tiny_adapter(tmp_path / "b", checkpoint, seed=2, rank=5, layers=(1,)),
    ]
    adapter_paths = [fetch_adapter(str(directory), base) for directory in directories]
    stack = stack_adapters(adapter_paths)
    assert (stack.ranks, stack.tensor_count) == ((2, 5), 7)

    factors = read_gguf_adapter(stack.path).factors
    assert {a.shape[0] for a, _ in factors.values()} == {7}
    for adapter_path, rank_slice in zip(adapter_paths, (slice(0, 2), slice(2, 7)), strict=True):
        expected_deltas = {
            name: b @ a for name, (a, b) in read_gguf_adapter(adapter_path).factors.items()
        }
        for name, (a, b) in factors.items():
            np.testing.assert_allclose(
                b[:, rank_slice] @ a[rank_slice], expected_deltas.get(name, 0), atol=1e-7
            )

    base_logits, separate_logits, stacked_logits = (
        compute_logits(base, TEXT, [(path, 1) for path in paths])[1]
        for paths in ([], adapter_paths, [stack.path])
    )
    assert np.std(stacked_logits - separate_logits) < np.std(separate_logits - base_logits) / 20


def test_gguf_adapter_is_not_converted_and_stack_applies_its_alpha(tmp_path, base):
    from gguf import GGUFWriter

    path = tmp_path / "adapter.gguf"
    writer = GGUFWriter(path, "llama")
    writer.add_type("adapter")
    writer.add_float32("adapter.lora.alpha", 6)
    writer.add_tensor("blk.0.attn_q.weight.lora_a", np.ones((2, 64), np.float16))
    writer.add_tensor("blk.0.attn_q.weight.lora_b", np.ones((64, 2), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    assert fetch_adapter(str(path), base) == path
    a, b = read_gguf_adapter(stack_adapters([path]).path).factors["blk.0.attn_q.weight"]
    assert np.all(b @ a == 6)
    with pytest.raises(InputError, match="an adapter, not a model"):
        fetch_gguf(str(path))
    with pytest.raises(InputError, match="not a LoRA adapter"):
        fetch_adapter(str(base), base)


def test_adapter_cache_is_keyed_by_content(tmp_path, checkpoint, base):
    def convert_adapter(name, seed):
        return fetch_adapter(str(create_tiny_adapter(tmp_path / name, checkpoint, seed=seed)), base)

    original_path = convert_adapter("a", seed=0)
    assert convert_adapter("copy", seed=0) == original_path
    assert convert_adapter("a", seed=1) != original_path


@pytest.mark.parametrize(
    "overrides", [{"hidden_size": 96}, {"num_hidden_layers": 3}, {"head_dim": 9}]
)
def test_fetch_adapter_rejects_shape_mismatch(tmp_path, base, overrides):
    other_checkpoint = create_tiny_checkpoint(tmp_path / "other-base", **overrides)
    with pytest.raises(InputError, match=r"is for .*other-base, not for model"):
        fetch_adapter(str(create_tiny_adapter(tmp_path / "a", other_checkpoint)), base)


def test_fetch_adapter_rejects_different_base_repo(tmp_path, checkpoint):
    base = tmp_path / "base.gguf"
    export_gguf(checkpoint, base, "F32", name="tiny", repo="maker/Tiny-Instruct")

    def fetch_adapter_for_repo(repo):
        directory = create_tiny_adapter(tmp_path / "a", checkpoint, base_model_name_or_path=repo)
        return fetch_adapter(str(directory), base)

    assert fetch_adapter_for_repo("mirror/tiny-instruct-4bit").is_file()
    with pytest.raises(InputError, match="is for maker/Tiny, not for tiny"):
        fetch_adapter_for_repo("maker/Tiny")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"peft_type": "IA3"}, "IA3"),
        ({"init_lora_weights": "pissa"}, "pissa"),
        ({"init_lora_weights": "astra"}, "astra"),
        ({"init_lora_weights": "lora_ga"}, "lora_ga"),
        ({"init_lora_weights": "unknown_method"}, "unknown_method"),
        ({"kasa_config": {"beta": 0.1}}, "kasa_config"),
        ({"use_unknown_variant": True}, "use_unknown_variant"),
    ],
)
def test_fetch_adapter_rejects_unsupported_peft_options(
    tmp_path, checkpoint, base, options, message
):
    with pytest.raises(InputError, match=message):
        fetch_adapter(str(create_tiny_adapter(tmp_path / "a", checkpoint, **options)), base)


@pytest.mark.parametrize(
    "options",
    [
        {"init_lora_weights": "gaussian", "use_dora": False, "loftq_config": {}},
        {"init_lora_weights": "eva", "eva_config": {"rho": 2.0}},
        {"init_lora_weights": True, "corda_config": {"corda_method": "ipm"}},  # converted by PEFT
    ],
)
def test_initialization_that_keeps_base_weights_is_accepted(tmp_path, checkpoint, base, options):
    plain_path, path = (
        fetch_adapter(str(create_tiny_adapter(tmp_path / name, checkpoint, **overrides)), base)
        for name, overrides in (("plain", {}), ("other", options))
    )
    assert path.read_bytes() == plain_path.read_bytes()


@pytest.mark.parametrize(
    ("first_repo", "second_repo", "expected"),
    [
        ("Qwen/Qwen3-4B-Base", "Qwen/Qwen3-4B", True),
        ("Qwen/Qwen3-4B-Instruct-2507", "Qwen/Qwen3-4B", True),
        ("unsloth/Qwen3-4B-Base-bnb-4bit", "Qwen/Qwen3-4B", True),
        ("meta-llama/Llama-3.1-8B", "meta-llama/Meta-Llama-3-8B", True),
        ("unsloth/Qwen3-4B-unsloth-bnb-4bit", "Qwen/Qwen3-4B", False),
        ("unsloth/llama-3-8b-Instruct-bnb-4bit", "meta-llama/Meta-Llama-3-8B-Instruct", False),
        ("meta-llama/Meta-Llama-3.1-8B", "meta-llama/Llama-3.1-8B", False),
        ("mirror/Qwen_Qwen3-4B-bf16", "Qwen/Qwen3-4B", False),
    ],
)
def test_base_repos_are_compared_by_whole_model_name(first_repo, second_repo, expected):
    assert is_different_base(first_repo, second_repo) is expected
    assert is_different_base(second_repo, first_repo) is expected
