import llama_cpp
import pytest

from arena.engines.config import EngineConfig
from arena.engines.llama import engine as llama_engine
from arena.engines.llama.repacking import should_repack
from arena.models.store import fetch_gguf
from tests.tiny_models import create_tiny_checkpoint

Q4_K_M, Q4_0 = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M, llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0


@pytest.mark.parametrize(
    ("file_type", "features", "max_reply_tokens", "expected"),
    [
        (Q4_K_M, ["AVX2"], 0, False),
        (Q4_K_M, ["AVX2"], 128, True),
        (Q4_K_M, ["AVX2", "AVX512_VNNI"], 128, False),
        (Q4_K_M, ["AVX2", "AVX512_VNNI"], 2048, True),
        (Q4_K_M, ["AVX2", "AVX512_VNNI", "AMX_INT8"], 0, True),
        (Q4_K_M, ["NEON"], 0, True),
        (Q4_0, ["AVX2"], 0, True),
    ],
)
def test_repacking_depends_on_weights_processor_and_reply_length(
    file_type, features, max_reply_tokens, expected
):
    assert should_repack(file_type, features, max_reply_tokens) is expected


async def test_repacking_choice_reaches_llama_cpp(tmp_path, monkeypatch):
    path = fetch_gguf(f"{create_tiny_checkpoint(tmp_path / 'model')}:Q4_K_M")
    repack_flags, load_model = [], llama_cpp.llama_model_load_from_file

    def record_params(model_path, params):
        repack_flags.append(params.use_extra_bufts)
        return load_model(model_path, params)

    monkeypatch.setattr(llama_cpp, "llama_model_load_from_file", record_params)
    monkeypatch.setattr(llama_engine, "get_build_features", lambda: ["AVX2"])
    for max_reply_tokens in (0, 128):
        config = EngineConfig(device="cpu", threads=1, max_reply_tokens=max_reply_tokens)
        await llama_engine.load_llama_engine(path, {}, config).close()
    assert repack_flags == [False, True]
