"""Tiny checkpoints and adapters whose bytes depend on no library version, path or RNG."""

import hashlib
import json
import math
from pathlib import Path

import numpy as np

SPECIAL_TOKENS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
CHAT_TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
LAYER_COUNT = 2
PROJECTION_SHAPES = {
    "self_attn.q_proj": (32, 32),
    "self_attn.k_proj": (16, 32),
    "self_attn.v_proj": (16, 32),
    "self_attn.o_proj": (32, 32),
    "mlp.gate_proj": (64, 32),
    "mlp.up_proj": (64, 32),
    "mlp.down_proj": (32, 64),
}


def write_checkpoint(directory, architecture="llama", dtype="F32", shard_count=1, is_tied=False):
    directory = Path(directory)
    directory.mkdir(parents=True)
    config = {
        "architectures": [f"{architecture.capitalize()}ForCausalLM"],
        "model_type": architecture,
        "vocab_size": 288,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": LAYER_COUNT,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-5,
        "rope_theta": 5000.0,
        "tie_word_embeddings": is_tied,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    (directory / "config.json").write_text(json.dumps(config))
    write_tokenizer(directory)

    layer_shapes = PROJECTION_SHAPES | {"input_layernorm": (32,), "post_attention_layernorm": (32,)}
    if architecture == "qwen3":
        layer_shapes |= {"self_attn.q_norm": (8,), "self_attn.k_norm": (8,)}
    shapes = {"model.embed_tokens.weight": (288, 32)}
    for layer in range(LAYER_COUNT):
        shapes |= {
            f"model.layers.{layer}.{name}.weight": shape for name, shape in layer_shapes.items()
        }
    shapes["model.norm.weight"] = (32,)
    if not is_tied:
        shapes["lm_head.weight"] = (288, 32)
    if shard_count == 1:
        write_safetensors(directory / "model.safetensors", shapes, dtype)
        return directory
    weight_map = {
        name: f"model-{index % shard_count + 1:05}-of-{shard_count:05}.safetensors"
        for index, name in enumerate(shapes)
    }
    for shard in set(weight_map.values()):
        shard_shapes = {name: shapes[name] for name in shapes if weight_map[name] == shard}
        write_safetensors(directory / shard, shard_shapes, dtype)
    index = {"metadata": {}, "weight_map": weight_map}
    (directory / "model.safetensors.index.json").write_text(json.dumps(index))
    return directory


def write_adapter(name):
    """Write a rank-2 PEFT adapter to the directory `name`, which also seeds its weights."""
    Path(name).mkdir()
    shapes = {}
    for layer in range(LAYER_COUNT):
        for module, (row_count, column_count) in PROJECTION_SHAPES.items():
            prefix = f"base_model.model.model.layers.{layer}.{module}"
            shapes[f"{prefix}.lora_A.weight"] = (2, column_count)
            shapes[f"{prefix}.lora_B.weight"] = (row_count, 2)
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": "base",
        "r": 2,
        "lora_alpha": 4,
        "target_modules": [module.partition(".")[2] for module in PROJECTION_SHAPES],
    }
    Path(name, "adapter_config.json").write_text(json.dumps(config))
    write_safetensors(Path(name, "adapter_model.safetensors"), shapes, "F32", seed=name)


def write_safetensors(path, shapes, dtype, seed=""):
    """Values are small multiples of 2**-10, so sums and products are exact on every CPU."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, shape in shapes.items():
        random_bytes = hashlib.shake_128((seed + name).encode()).digest(math.prod(shape))
        values = (np.frombuffer(random_bytes, np.int8) / 1024 + (len(shape) == 1)).astype("<f4")
        encoded = (values.view("<u4") >> 16).astype("<u2") if dtype == "BF16" else values
        offsets = [len(data), len(data) + encoded.nbytes]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += encoded.tobytes()
    header_bytes = json.dumps(header).encode()
    header_bytes += b" " * (-len(header_bytes) % 8)
    path.write_bytes(len(header_bytes).to_bytes(8, "little") + header_bytes + data)


def write_tokenizer(directory):
    printable_bytes = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [*map(chr, printable_bytes), *map(chr, range(256, 512 - len(printable_bytes)))]
    merges = [["t", "h"], ["th", "e"], ["Ġ", "the"], ["i", "s"]]
    tokens = [*SPECIAL_TOKENS, *alphabet, *map("".join, merges)]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, "special": True} | flags
            for index, token in enumerate(SPECIAL_TOKENS)
        ],
        "pre_tokenizer": byte_level | {"use_regex": True},
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate(tokens)},
            "merges": merges,
        },
    }
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": SPECIAL_TOKENS[1],
        "eos_token": SPECIAL_TOKENS[2],
        "pad_token": SPECIAL_TOKENS[2],
        "chat_template": CHAT_TEMPLATE,
    }
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    (directory / "tokenizer_config.json").write_text(json.dumps(config))
