"""Pins the step ids and hashes of builds, their events, and the files that they store.

`expected/step-directories.json` holds the directory name of each step at commit 8e67a4a. The tests
create those directories with stub contents; a step is up to date only if its hash is unchanged.
"""

import json
from pathlib import Path

import pytest
import yaml

from arena.builds.events import parse_event
from tests.pins import inputs
from tests.pins.checkpoints import write_adapter, write_checkpoint
from tests.pins.snapshots import (
    assert_contains,
    assert_snapshot,
    hash_file,
    hash_json,
    load_snapshot,
    normalize_text,
    parse_json,
    parse_json_lines,
)

HUB_REVISIONS = {
    "HuggingFaceTB--SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB--SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "meta-llama--Meta-Llama-3-8B-Instruct": "0" * 40,
}
STUB_RESULTS = {"loss": 1.125, "held_out_before": 2.375, "held_out_after": 1.625}
BUNDLED_RECIPES = ("esi", "hmd", "merge-only", "paper", "smoke")
DEFAULTS_RECIPE = {"base": "smollm2-135m", "personas": inputs.PERSONAS[:2]}
EVERY_KEY_RECIPE = {
    "name": "every-key",
    "description": "Sets every key",
    "base": "smollm2-135m",
    "quant": "F16",
    "seed": 11,
    "personas": [
        inputs.PERSONAS[0],
        {"id": "ann", "adapter": "./ann"},
        {"id": "bob", "data": "./bob.jsonl"},
        {"id": "cy", "model": "./cy"},
    ],
    "teach": {
        "teacher": "smollm2-360m:F16",
        "source": "mmlu-auxiliary",
        "questions": 9,
        "held_out": 3,
        "max_question_chars": 500,
        "max_tokens": 77,
        "retries": 1,
        "keep_all": True,
    },
    "train": {
        "method": "lora",
        "rank": 4,
        "alpha": 12,
        "modules": ["v_proj", "gate_proj", "up_proj", "down_proj"],
        "top_layers": 1,
        "epochs": 3,
        "batch": 6,
        "learning_rate": 0.002,
        "max_length": 256,
        "held_out": 5,
        "checkpoint_every": 7,
        "device": "cpu",
        "precision": "float32",
        "processes": 2,
        "hosts": ["localhost"],
    },
    "merges": {
        "mean": {"method": "linear", "mix": False},
        "sphere": {"method": "slerp", "weights": {"smith": 1, "ann": 2, "bob": 0.5, "cy": 0}},
        "sum": {"method": "task_arithmetic", "scale": 2},
        "ties": {"method": "ties", "density": 0.25},
        "dare": {"method": "dare_ties", "density": 1, "scale": 0.5},
        "custom": {"config": "./mergekit.yaml"},
    },
    "max_perplexity_ratio": 9,
}
CUSTOM_RECIPES = {
    "defaults": DEFAULTS_RECIPE,
    "full": DEFAULTS_RECIPE | {"train": {"method": "full"}},
    "every-key": EVERY_KEY_RECIPE,
}


def prepare_recipe(name):
    """Write the inputs of the recipe `name`, and return its command-line argument."""
    for repository, revision in HUB_REVISIONS.items():
        directory = Path("hub", f"models--{repository}")
        write_checkpoint(directory / "snapshots" / revision)
        (directory / "refs").mkdir()
        (directory / "refs" / "main").write_text(revision)
    if name in BUNDLED_RECIPES:
        return name
    write_adapter("ann")
    write_checkpoint("cy")
    messages = [{"role": "user", "content": "Hi?"}, {"role": "assistant", "content": "Hi."}]
    Path("bob.jsonl").write_text(json.dumps({"messages": messages}) + "\n")
    models = [{"model": model, "parameters": {"weight": 0.5}} for model in ("smith", "base+./ann")]
    inputs.write_yaml("mergekit.yaml", {"merge_method": "linear", "models": models})
    return inputs.write_yaml(f"{name}.yaml", CUSTOM_RECIPES[name])


def write_step_stub(directory, step_ids):
    directory.mkdir(parents=True)
    step_id = directory.name.rpartition("-")[0]
    manifest = {"format": 1, "step": step_id, "inputs": {}, "results": STUB_RESULTS}
    (directory / "manifest.json").write_text(json.dumps(manifest | {"seconds": 1, "versions": {}}))
    if step_id == "teach":
        for persona in (id.removeprefix("train-") for id in step_ids if id.startswith("train-")):
            (directory / f"{persona}.jsonl").write_text(f"{persona} training")
            (directory / f"{persona}.held-out.jsonl").write_text(f"{persona} validation")


def restore_build(name):
    directory_names = load_snapshot("step-directories")[name]
    for directory_name in directory_names.values():
        write_step_stub(Path("home/builds", name, directory_name), directory_names)
    return list(directory_names)


def get_step_statuses(arena, *arguments):
    """The plan is printed before the resource check, so the exit code is ignored."""
    plan = json.loads(arena("build", *arguments, "--dry-run", "--json").out)
    return [(step["id"], step["done"]) for step in plan["steps"]]


@pytest.mark.parametrize("name", [*BUNDLED_RECIPES, *CUSTOM_RECIPES])
def test_stored_build_is_up_to_date(arena, name):
    recipe = prepare_recipe(name)
    expected = [(step_id, True) for step_id in ("fetch", *restore_build(name))]
    assert get_step_statuses(arena, recipe) == [*expected, ("register", False)]


def test_changed_input_invalidates_only_dependent_steps(arena):
    recipe = prepare_recipe("smoke")
    restore_build("smoke")
    statuses = get_step_statuses(arena, recipe, "--set", "merges.ties.density=0.3")
    stale_steps = [step_id for step_id, is_done in statuses if not is_done]
    assert stale_steps == ["merge-ties", "export-ties", "register"]


def test_stored_build_registers_the_same_lineup(run_cli):
    """A build is up to date only if its lineup file matches byte for byte, comment included."""
    recipe = prepare_recipe("every-key")
    restore_build("every-key")
    events = parse_json_lines(run_cli("build", recipe, "--json"))
    stored_recipe = normalize_text(Path("home/builds/every-key/recipe.yaml").read_text())
    outputs = {
        "last_events": events[-4:],
        "lineup": normalize_text(Path("home/lineups/every-key.yaml").read_text()),
        "recipe": yaml.safe_load(stored_recipe),
    }
    assert_snapshot("build-registered", outputs)


def test_stored_training_results_are_printed(arena):
    recipe = prepare_recipe("defaults")
    restore_build("defaults")
    result = arena("build", recipe, "--until", "train")
    assert all(str(value) in result.err for value in STUB_RESULTS.values()), result.err


@pytest.mark.parametrize(
    "line",
    [
        '{"type":"loss","step":"train-ann","update":1,"loss":6.5,"held_out":true}',
        '{"type":"log","step":"train-ann","text":"Training"}',
    ],
)
def test_training_events_round_trip(line):
    """Only real training emits these events, and it is too slow to run here."""
    assert_contains(json.loads(parse_event(line).model_dump_json()), json.loads(line))


def test_export_events_and_manifests(run_cli, arena):
    write_checkpoint("base")
    write_adapter("ann")
    write_adapter("bob")
    personas = [{"id": name, "adapter": f"./{name}"} for name in ("ann", "bob")]
    recipe = inputs.write_yaml(
        "pair.yaml", {"base": "./base", "quant": "F32", "personas": personas}
    )
    masked_keys = {"results", "text", "fraction", "disk", "memory", "cause", "fix"}
    events = parse_json_lines(run_cli("build", recipe, "--json"), masked_keys)
    directories = sorted(Path("home/builds/pair").glob("export-*"))
    outputs = {
        "events": [event for event in events if event["type"] not in ("progress", "log")],
        "progress": next(event for event in events if event["type"] == "progress"),
        "manifests": [
            parse_json((directory / "manifest.json").read_text(), masked_keys)
            for directory in directories
        ],
        "adapter": hash_file(directories[0] / "adapter.gguf"),
    }
    Path("bob/adapter_model.safetensors").write_bytes(b"truncated")
    outputs["error"] = parse_json_lines(arena("build", recipe, "--json").out, masked_keys)[-1]
    assert_snapshot("build-export", outputs)


def test_distillation_requests_and_files(run_cli, server):
    write_checkpoint("base")
    distillation_config = {
        "teacher": f"{server.url}#full",
        "source": inputs.write_questions(inputs.CHOICE_QUESTIONS),
        "questions": 2,
        "held_out": 1,
        "retries": 1,
    }
    document = {
        "base": "./base",
        "seed": 2,
        "personas": inputs.PERSONAS[:2],
        "teach": distillation_config,
    }
    recipe = inputs.write_yaml("taught.yaml", document)
    run_cli("build", recipe, "--until", "teach", "--json", "--set", "teach.keep_all=true")
    (directory,) = Path("home/builds/taught").glob("teach-*")
    outputs = {
        "requests": hash_json(server.drain_requests()),
        "manifest": parse_json((directory / "manifest.json").read_text()),
        "summary": json.loads((directory / "summary.json").read_text()),
        "files": sorted(path.name for path in directory.iterdir()),
        "examples": parse_json_lines((directory / "smith.jsonl").read_text()),
        "validation": parse_json_lines((directory / "mason.held-out.jsonl").read_text()),
    }
    assert_snapshot("build-teach", outputs)


def test_distillation_retry_requests(arena, server):
    """Every reply is rejected as too short, so each question is retried with a hint."""
    write_checkpoint("base")
    source = inputs.write_questions(inputs.CHOICE_QUESTIONS[:3])
    distillation_config = {
        "teacher": f"{server.url}#full",
        "source": source,
        "questions": 1,
        "held_out": 0,
    }
    document = {"base": "./base", "personas": inputs.PERSONAS[:2], "teach": distillation_config}
    assert arena("build", inputs.write_yaml("taught.yaml", document), "--until", "teach").code
    requests = server.drain_requests()
    assert any("Why is this so?" in json.dumps(request) for request in requests)
    assert_snapshot("build-retries", {"count": len(requests), "requests": hash_json(requests)})
