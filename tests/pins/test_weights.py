"""Pins the bytes of exported GGUF files, whose digests `bench --resume` compares."""

import json

import pytest

from tests.pins import inputs
from tests.pins.checkpoints import write_adapter, write_checkpoint
from tests.pins.snapshots import assert_snapshot, get_schema, hash_file, parse_json

CHECKPOINTS = {
    "llama": {},
    "llama-sharded": {"shard_count": 3},
    "llama-bf16-tied": {"dtype": "BF16", "is_tied": True},
    "qwen3": {"architecture": "qwen3"},
    "qwen3-bf16-sharded": {"architecture": "qwen3", "dtype": "BF16", "shard_count": 2},
}


def write_adapter_lineup(architecture="llama"):
    write_checkpoint("base", architecture)
    write_adapter("ann")
    write_adapter("bob")
    lineup = {
        "model": "./base:F32",
        "personas": [{"id": name, "adapter": f"./{name}"} for name in ("ann", "bob")],
        "merged": {"mix": {"ann": 0.5, "bob": 0.25}},
    }
    return inputs.write_yaml("pair.yaml", lineup)


def test_exported_model_digests(run_cli):
    digests = {}
    for name, options in CHECKPOINTS.items():
        write_checkpoint(name, **options)
        for precision in ("F32", "F16"):
            path = run_cli("models", "pull", f"./{name}:{precision}").strip()
            digests[f"{name}:{precision}"] = hash_file(path)
    assert_snapshot("gguf-digests", digests)


@pytest.mark.parametrize("architecture", ["llama", "qwen3"])
def test_adapter_digests(run_cli, architecture):
    lineup = write_adapter_lineup(architecture)
    run_cli("models", "export", lineup, "merged.gguf")
    run_cli(
        *("bench", "--json", "--questions", inputs.write_questions(inputs.CHOICE_QUESTIONS[:1])),
        *("--lineup", lineup, "--methods", "direct:merged", "--threads", 1, "--device", "cpu"),
    )
    header = parse_json(inputs.get_last_log().read_text().splitlines()[0])
    digests = {"log": header["weights"], "merged": hash_file("merged.gguf")}
    assert_snapshot(f"adapter-digests-{architecture}", digests)


@pytest.mark.slow
def test_embeddings_json_keys(run_cli):
    output = run_cli(
        *("embeddings", "--json", "--lineup", write_adapter_lineup(), "--threads", 1),
        *("--questions", inputs.write_questions(inputs.CHOICE_QUESTIONS[:4]), "--device", "cpu"),
    )
    assert_snapshot("embeddings", get_schema(json.loads(output)))
