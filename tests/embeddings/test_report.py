"""End-to-end tests of `arena embeddings` on tiny random models."""

import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.tiny_models import (
    compute_adapter_deltas,
    create_tiny_adapter,
    create_tiny_checkpoint,
    read_weights,
)
from tests.tiny_recipes import run_recipe, write_recipe

pytestmark = pytest.mark.slow

SHIFTED_DIMENSION = 11


@pytest.fixture
def lineup_path(tmp_path):
    base = create_tiny_checkpoint(tmp_path / "base", num_hidden_layers=3)
    create_tiny_adapter(tmp_path / "zero", base, lora_b_std=0)
    create_tiny_adapter(tmp_path / "random", base, lora_b_std=0.05)
    # This adapter changes only SHIFTED_DIMENSION, in the last layer.
    directory = create_tiny_adapter(
        tmp_path / "shifted", base, modules=("down_proj",), layers=(2,), lora_b_std=0
    )
    factors = read_weights(directory)
    lora_b = next(factor for name, factor in factors.items() if "lora_B" in name)
    lora_b[SHIFTED_DIMENSION] = 0.3
    save_file(factors, directory / "adapter_model.safetensors")
    personas = [
        {"id": persona_id, "adapter": f"./{persona_id}", "prompt": f"You are {persona_id}."}
        for persona_id in ("zero", "random", "shifted")
    ]
    merge = {"mix": {"random": 0.5, "shifted": 0.25}}
    path = tmp_path / "lineup.yaml"
    path.write_text(json.dumps({"model": "./base", "personas": personas, "merged": merge}))
    return path


def run_analysis(arena, lineup, *flags):
    result = arena("embeddings", "--lineup", lineup, "--sample", "--json", *flags)
    assert result.code == 0, result.err
    return json.loads(result.out)


def get_l2_distances(report, key="distances"):
    return {tuple(distance["pair"]): distance["l2"] for distance in report[key]}


def flatten_adapter_deltas(directory):
    deltas = compute_adapter_deltas(directory)
    return np.concatenate([deltas[name].ravel() for name in sorted(deltas)])


def test_zero_adapter_has_zero_distance_and_shifted_dimension_ranks_first(arena, lineup_path):
    report = run_analysis(arena, lineup_path)
    distances = get_l2_distances(report)
    assert distances["base", "zero"] == 0 < distances["base", "random"]
    assert report["against_base"]["top"]["zero"] == {}
    for ranking in ("against_base", "against_base_scaled"):
        assert next(iter(report[ranking]["top"]["shifted"])) == str(SHIFTED_DIMENSION)
    assert [bool(distance) for distance in report["by_layer"]["base – shifted"]] == [0, 0, 0, 1]
    weights = report["merges"]["merged"]["weights"]
    assert (weights["zero"], weights["random"]) == pytest.approx((0, 0.5), abs=0.07)
    pair = ("zero", "shifted")
    assert get_l2_distances(report, "distances_prompted")[pair] > distances[pair]


def test_cache_hit_needs_no_torch_and_changed_adapter_invalidates_cache(
    arena, lineup_path, tmp_path
):
    report = run_analysis(arena, lineup_path)
    script = "import sys; sys.modules['torch'] = None; from arena.cli.main import main; main()"
    arguments = ["embeddings", "--lineup", lineup_path, "--sample", "--json"]
    command = [sys.executable, "-c", script, *arguments]
    cached_report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert cached_report["distances"] == report["distances"]
    create_tiny_adapter(tmp_path / "zero", tmp_path / "base", seed=5)
    assert get_l2_distances(run_analysis(arena, lineup_path))["base", "zero"] > 0


def test_exported_merge_is_loaded_from_its_checkpoint(arena, tmp_path):
    run_recipe(write_recipe(tmp_path, merges={"mix": {}, "checkpoint": {"mix": False}}))
    report = run_analysis(arena, "tiny")
    distances = get_l2_distances(report)
    assert distances["merged", "merged:checkpoint"] < 1e-3 * distances["base", "merged"]
    ann_delta, bob_delta = (flatten_adapter_deltas(tmp_path / name) for name in ("ann", "bob"))
    cosine = ann_delta @ bob_delta / np.linalg.norm(ann_delta) / np.linalg.norm(bob_delta)
    assert report["deltas"]["cosines"]["ann – bob"] == pytest.approx(cosine, abs=1e-5)
    assert report["deltas"]["surviving"] == pytest.approx(3**-0.5, abs=0.03)


def test_output_includes_run_accuracy_and_figures(arena, lineup_path, tmp_path):
    flags = ("--lineup", lineup_path, "--sample")
    bench_result = arena("bench", *flags, "--methods=single", "--max-tokens=1", "--json")
    accuracy = json.loads(bench_result.out)["methods"]["single"]["accuracy"]
    result = arena("embeddings", *flags, "--run", "last", "--figures", tmp_path / "charts")
    assert f"{accuracy:.1%}" in result.out
    assert "Distance by layer" in result.out
    assert len(list((tmp_path / "charts").glob("*.png"))) == 7


def test_prompt_only_personas_differ_only_when_prompted(arena, tmp_path):
    flags = ("--model", create_tiny_checkpoint(tmp_path / "base", num_hidden_layers=3))
    report = run_analysis(arena, "hmd-prompted", *flags)
    assert set(get_l2_distances(report).values()) == {0}
    assert all(get_l2_distances(report, "distances_prompted").values())
    assert "only their prompts differ" in arena("embeddings", "--sample", *flags).out


def test_gguf_model_is_rejected_with_safetensors_hint(arena, real_model):
    result = arena("embeddings", "--model", real_model, "--sample")
    assert result.code == 2
    assert "Specify the safetensors directory" in result.err
