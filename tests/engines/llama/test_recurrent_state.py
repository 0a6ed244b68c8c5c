"""Isolation of conversations in a recurrent cache, on a tiny random Mamba model."""

from contextlib import closing

import numpy as np
import pytest
from gguf import GGUFWriter

from arena.engines.config import EngineConfig
from arena.engines.llama.engine import load_llama_engine
from arena.models.gguf.tokenizer import write_vocabulary
from arena.schema.engine import Request, SamplingParams
from tests.tiny_models import CORPUS, create_tiny_checkpoint

TENSOR_SHAPES = {
    "token_embd.weight": (512, 32),
    "output.weight": (512, 32),
    "blk.0.ssm_in.weight": (128, 32),
    "blk.0.ssm_conv1d.weight": (64, 4),
    "blk.0.ssm_conv1d.bias": (64,),
    "blk.0.ssm_x.weight": (36, 64),
    "blk.0.ssm_dt.weight": (64, 4),
    "blk.0.ssm_dt.bias": (64,),
    "blk.0.ssm_d": (64,),
    "blk.0.ssm_out.weight": (32, 64),
}


@pytest.fixture
def mamba_path(tmp_path):
    path, rng = tmp_path / "mamba.gguf", np.random.default_rng(0)
    with closing(GGUFWriter(path, "mamba")) as writer:
        writer.add_context_length(512)
        writer.add_embedding_length(32)
        writer.add_feed_forward_length(0)
        writer.add_head_count(0)
        writer.add_block_count(1)
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(64)
        writer.add_ssm_state_size(16)
        writer.add_ssm_time_step_rank(4)
        writer.add_layer_norm_rms_eps(1e-5)
        write_vocabulary(writer, create_tiny_checkpoint(tmp_path / "tokenizer"), 512)
        for name, shape in TENSOR_SHAPES.items():
            writer.add_tensor(name, rng.normal(0, 0.3, shape).astype(np.float32))
        for name in ("output_norm.weight", "blk.0.attn_norm.weight"):
            writer.add_tensor(name, np.ones(32, np.float32))
        # A slow decay keeps earlier tokens in the state.
        writer.add_tensor("blk.0.ssm_a", np.full((64, 16), -0.001, np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path


async def generate_last_reply(path, prompts):
    engine = load_llama_engine(path, {}, EngineConfig(device="cpu", threads=1, max_num_seqs=3))
    try:
        for prompt in prompts:
            messages = ({"role": "user", "content": prompt},)
            sampling = SamplingParams(16, temperature=0)
            completion = await engine.generate(
                Request(messages, sampling, conversation=(prompt, "agent"))
            )
    finally:
        await engine.close()
    return completion.text


async def test_reply_is_independent_of_earlier_conversations(mamba_path):
    expected = await generate_last_reply(mamba_path, ["Hi"])
    assert expected
    assert await generate_last_reply(mamba_path, [CORPUS[1], "Hi"]) == expected
