"""The effect of `EngineConfig` on the llama.cpp context, on a tiny random model."""

import llama_cpp
import pytest

from arena.engines.config import EngineConfig
from arena.engines.llama.engine import load_llama_engine
from arena.models.adapters import fetch_adapter
from arena.models.store import fetch_gguf
from arena.schema.engine import Request, SamplingParams
from arena.system.errors import ContextOverflowError
from tests.tiny_models import create_tiny_adapter, create_tiny_checkpoint

TRAINED_CONTEXT_LENGTH = 512


@pytest.fixture
def checkpoint(tmp_path):
    return create_tiny_checkpoint(tmp_path / "base", max_position_embeddings=TRAINED_CONTEXT_LENGTH)


@pytest.fixture
def context_params(monkeypatch):
    """The parameters of each llama.cpp context that the test creates."""
    recorded_params, init_from_model = [], llama_cpp.llama_init_from_model

    def record_params(model, params):
        recorded_params.append(params)
        return init_from_model(model, params)

    monkeypatch.setattr(llama_cpp, "llama_init_from_model", record_params)
    return recorded_params


@pytest.mark.parametrize(
    ("context_length", "expected"), [(256, 256), (4096, TRAINED_CONTEXT_LENGTH)]
)
async def test_context_length_is_capped_at_trained_length(
    checkpoint, context_params, context_length, expected
):
    config = EngineConfig(device="cpu", threads=1, context_length=context_length)
    engine = load_llama_engine(fetch_gguf(f"{checkpoint}:F16"), {}, config)
    request = Request(({"role": "user", "content": "Hi"},), SamplingParams(expected))
    with pytest.raises(ContextOverflowError, match=f"context length is {expected}"):
        await engine.generate(request)
    await engine.close()
    assert [params.n_ctx for params in context_params] == [expected]


@pytest.mark.parametrize(
    ("options", "has_adapter", "expected"),
    [
        ({"max_num_seqs": 5}, False, llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED),
        ({"max_num_seqs": 6}, False, llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO),
        ({"flash_attention": True}, False, llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO),
        ({}, True, llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO),
    ],
)
async def test_flash_attention_is_enabled_for_multiple_transcripts(
    tmp_path, checkpoint, context_params, options, has_adapter, expected
):
    path, adapters = fetch_gguf(f"{checkpoint}:F16"), {}
    if has_adapter:
        adapters["a"] = fetch_adapter(str(create_tiny_adapter(tmp_path / "a", checkpoint)), path)
    engine = load_llama_engine(path, adapters, EngineConfig(device="cpu", threads=1, **options))
    await engine.close()
    assert [params.flash_attn_type for params in context_params] == [expected]
