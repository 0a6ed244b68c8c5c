import json

import psutil
import pytest

from arena.builds.events import StepFinished
from arena.builds.export_validation import compute_logits
from arena.builds.plan import BuildPlan
from arena.builds.recipe_files import load_recipe
from arena.builds.runner import run_build
from arena.config.lineups import list_lineups, load_lineup
from arena.datasets.samples import load_sample_questions
from arena.models.adapters import fetch_adapter
from arena.models.store import fetch_gguf
from arena.system.errors import ArenaError, InputError
from arena.system.staging import acquire_lock
from tests.tiny_models import (
    ATTENTION_MODULES,
    MLP_MODULES,
    create_tiny_adapter,
    create_tiny_checkpoint,
)
from tests.tiny_recipes import (
    get_step_directory,
    list_executed_steps,
    run_recipe,
    write_chats,
    write_recipe,
)

pytestmark = pytest.mark.slow

PERSONAS_WITH_DATA = [{"id": "ann", "data": "./ann.jsonl"}, {"id": "bob", "adapter": "./bob"}]


@pytest.fixture
def in_process_training(monkeypatch):
    """Training without a worker process, which would import torch once per persona."""
    from arena.builds.training.trainer import train_model

    monkeypatch.setattr("arena.builds.steps.training.fine_tune", train_model)


def test_changed_merge_weight_reruns_only_dependent_steps(tmp_path):
    recipe = write_recipe(tmp_path)
    assert run_recipe(recipe).lineup == "tiny"
    assert list_executed_steps(run_recipe(recipe)) == []
    state = run_recipe(recipe, "merges.linear.weights={ann: 2, bob: 1, cy: 1}")
    assert list_executed_steps(state) == ["export-linear", "register"]
    assert load_lineup("tiny").baseline_agent.adapters == {"ann": 0.5, "bob": 0.25, "cy": 0.25}


def test_edited_examples_are_preserved_and_retrain_only_their_persona(
    tmp_path, in_process_training
):
    recipe = write_recipe(
        tmp_path,
        personas=[{"id": name, "prompt": f"You are {name}."} for name in ("ann", "bob")],
        teach={
            "source": "sample",
            "questions": 4,
            "held_out": 1,
            "max_tokens": 8,
            "keep_all": True,
        },
        train={"epochs": 1},
    )
    state = run_recipe(recipe, until="teach")
    assert list_executed_steps(state) == ["teach"]
    assert state.lineup is None
    assert "tiny" not in list_lineups()
    run_recipe(recipe)
    fingerprints = set(load_lineup("tiny").trained_on)
    assert len(fingerprints) == 5
    assert fingerprints < {question.fingerprint for question in load_sample_questions()}

    examples_path = write_chats(get_step_directory(state, "teach") / "bob.jsonl", "Edited.", 4)
    assert list_executed_steps(run_recipe(recipe)) == [
        "train-bob",
        "export-bob",
        "export-linear",
        "register",
    ]
    assert "Edited." in examples_path.read_text()


@pytest.mark.parametrize("method", ["lora", "full"])
def test_quantized_export_predicts_trained_phrase(tmp_path, in_process_training, method):
    from tokenizers import Tokenizer

    phrase = "Zebra quota"
    write_chats(tmp_path / "ann.jsonl", phrase, 8)
    training = {"method": method, "epochs": 15, "learning_rate": 0.005, "checkpoint_every": 99}
    training["modules"] = [*ATTENTION_MODULES, *MLP_MODULES]
    recipe = write_recipe(
        tmp_path,
        personas=PERSONAS_WITH_DATA,
        quant="Q8_0",
        train=training,
        merges={},
        max_perplexity_ratio=99,
    )
    run_recipe(recipe)
    lineup = load_lineup("tiny")
    agent, base_path = lineup.debaters[0], fetch_gguf(lineup.model)
    adapters = [(fetch_adapter(lineup.adapters[name], base_path), 1) for name in agent.adapters]
    tokenizer = Tokenizer.from_file(str(tmp_path / "base" / "tokenizer.json"))
    expected_ids = tokenizer.encode(f"{phrase}<|im_end|>").ids
    text = f"<|im_start|>user\nQuestion 9???<|im_end|>\n<|im_start|>assistant\n{phrase}"

    def predict_greedy_ids(model_path, adapters=()):
        _, logits = compute_logits(model_path, text, adapters)
        return logits[-len(expected_ids) :].argmax(1).tolist()

    assert predict_greedy_ids(fetch_gguf(agent.model), adapters) == expected_ids
    assert predict_greedy_ids(base_path) != expected_ids


def test_nan_adapter_fails_export_and_preserves_registered_lineup(tmp_path):
    recipe = write_recipe(tmp_path)
    run_recipe(recipe)
    lineup_text = list_lineups()["tiny"].read_text()
    create_tiny_adapter(tmp_path / "nan", tmp_path / "base", lora_b_std=float("nan"))
    with pytest.raises(ArenaError, match="exceeds max_perplexity_ratio"):
        run_recipe(recipe, f"personas.bob.adapter={tmp_path / 'nan'}")
    assert list_lineups()["tiny"].read_text() == lineup_text
    assert list_executed_steps(run_recipe(recipe)) == []


def test_export_rejects_model_over_max_perplexity_ratio(tmp_path):
    from safetensors.numpy import load_file, save_file

    weights_path = create_tiny_checkpoint(tmp_path / "scaled") / "model.safetensors"
    weights = load_file(weights_path)
    save_file(weights | {"lm_head.weight": weights["lm_head.weight"] * 5}, weights_path)
    personas = [{"id": "ann", "model": "./scaled"}, {"id": "bob", "adapter": "./bob"}]
    with pytest.raises(ArenaError, match="exceeds max_perplexity_ratio"):
        run_recipe(write_recipe(tmp_path, personas=personas, merges={}))


@pytest.mark.parametrize(
    ("persona_key", "overrides", "message"),
    [
        ("model", {"hidden_size": 96}, "hidden_size 96"),
        ("model", {"tokenizer": "llama-bpe"}, "different vocabularies"),
        ("model", {"seed": 1}, "not fine-tuned from"),
        ("adapter", {"hidden_size": 96}, "not fine-tuned from"),
    ],
)
def test_source_of_different_base_is_rejected_before_any_step(
    tmp_path, arena_home, persona_key, overrides, message
):
    source = create_tiny_checkpoint(tmp_path / "other", **overrides)
    if persona_key == "adapter":
        source = create_tiny_adapter(tmp_path / "lora", source)
    personas = [{"id": "ann", "adapter": "./ann"}, {"id": "bob", persona_key: str(source)}]
    with pytest.raises(InputError, match=message):
        run_recipe(write_recipe(tmp_path, personas=personas))
    assert not list(arena_home.rglob("manifest.json"))


def test_input_modified_during_build_is_detected(tmp_path):
    def modify_adapter(event):
        if isinstance(event, StepFinished) and event.step == "export-cy":
            create_tiny_adapter(tmp_path / "ann", tmp_path / "base", seed=9)

    with pytest.raises(ArenaError, match="input of step export-ann was modified"):
        run_build(BuildPlan(load_recipe(write_recipe(tmp_path))), modify_adapter)
    assert "tiny" not in list_lineups()


def test_concurrent_build_of_same_recipe_is_rejected(tmp_path, arena_home):
    with (
        acquire_lock(arena_home / "builds" / "tiny" / "build"),
        pytest.raises(ArenaError, match="another"),
    ):
        run_recipe(write_recipe(tmp_path))


def test_missing_train_extra_fails_only_builds_that_require_it(tmp_path, monkeypatch):
    monkeypatch.setattr("arena.system.extras.find_spec", lambda name: None)
    recipe = write_recipe(tmp_path)
    assert run_recipe(recipe).is_finished
    with pytest.raises(ArenaError, match=r"Install it with: .*(EXTRAS=train|'torch)"):
        run_recipe(recipe, "merges.linear.mix=false")


def test_insufficient_memory_fails_before_training(tmp_path, monkeypatch):
    memory = psutil.virtual_memory()._replace(total=500_000_000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    write_chats(tmp_path / "ann.jsonl", "Yes")
    with pytest.raises(ArenaError, match=r"train-ann needs .* of memory"):
        run_recipe(write_recipe(tmp_path, personas=PERSONAS_WITH_DATA, train={"device": "cpu"}))


def test_format_1_manifest_is_readable(tmp_path):
    recipe = write_recipe(tmp_path)
    manifest = {"format": 1, "step": "export-ann", "inputs": {}, "seconds": 1.5, "versions": {}}
    manifest_path = get_step_directory(run_recipe(recipe), "export-ann") / "manifest.json"
    manifest_path.write_text(json.dumps(manifest | {"results": {"perplexity": 7.0}}))
    assert run_recipe(recipe).steps["export-ann"].metrics == {"perplexity": 7.0}
