"""Distillation and fine-tuning of three personas: `arena build`, and a transformers and TRL script.

Both times include imports and model loading. The script uses the build's questions, generates
replies of the same lengths, and trains the same adapters on the same examples.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from arena.builds.distillation.teacher import read_journal
from arena.builds.plan import BuildPlan
from arena.builds.recipe import Recipe
from arena.builds.recipe_files import load_recipe
from arena.builds.steps.base import CachedStep
from arena.builds.training.examples import get_example_paths
from arena.schema.turn import TurnKey
from implementations.timing import Timing

RECIPE_NAME = "hmd"
JOURNAL_FILE = "journal.jsonl"


def create_overrides(base_model: str, example_count: int) -> list[str]:
    """Return `--set` values that keep every reply, so that both sides generate equally many."""
    return [
        f"base={base_model}",
        "train.held_out=0",
        f"teach.teacher={base_model}",
        f"teach.questions={example_count}",
        "teach.held_out=0",
        "teach.retries=0",
        "teach.keep_all=true",
    ]


def time_build(overrides: list[str]) -> Timing:
    command = [sys.executable, "-m", "arena", "build", RECIPE_NAME, "--until", "train"]
    command += [f"--set={override}" for override in overrides]
    start_time = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.perf_counter() - start_time
    distillation_directory = _get_distillation_directory(load_recipe(RECIPE_NAME, overrides))
    turns = read_journal(distillation_directory / JOURNAL_FILE).values()
    return Timing(
        seconds,
        sum(turn.prefill_tokens for turn in turns),
        sum(turn.completion_tokens for turn in turns),
    )


def time_trl_script(overrides: list[str]) -> Timing:
    """Requires the examples and the journal that `time_build` wrote for the same `overrides`."""
    timing, start_time = Timing(), time.perf_counter()
    import torch
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback
    from trl import SFTConfig, SFTTrainer

    recipe = load_recipe(RECIPE_NAME, overrides)
    distillation_directory = _get_distillation_directory(recipe)
    teacher_turns = read_journal(distillation_directory / JOURNAL_FILE)
    tokenizer = AutoTokenizer.from_pretrained(recipe.base)
    for persona in recipe.personas:
        model = AutoModelForCausalLM.from_pretrained(recipe.base, dtype=torch.float32)
        training_path, _ = get_example_paths(distillation_directory, persona.id)
        examples = [json.loads(line) for line in training_path.read_bytes().splitlines()]
        for example in examples:
            chat = [{"role": "system", "content": persona.prompt}, example["messages"][1]]
            prompt = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, return_tensors="pt"
            )
            token_count = teacher_turns[TurnKey(example["id"], persona.id)].completion_tokens
            model.generate(**prompt, min_new_tokens=token_count, max_new_tokens=token_count)
            timing.prefill_tokens += prompt["input_ids"].numel()
            timing.completion_tokens += token_count

        rows = [
            {"prompt": example["messages"][:-1], "completion": example["messages"][-1:]}
            for example in examples
        ]
        with tempfile.TemporaryDirectory() as output_directory:
            trainer = SFTTrainer(
                model=model,
                args=SFTConfig(
                    output_directory,
                    use_cpu=True,
                    bf16=False,
                    per_device_train_batch_size=recipe.training.global_batch_size,
                    num_train_epochs=recipe.training.epochs,
                    disable_tqdm=True,
                    report_to="none",
                ),
                train_dataset=Dataset.from_list(rows),
                processing_class=tokenizer,
                peft_config=LoraConfig(
                    task_type="CAUSAL_LM",
                    r=recipe.training.rank,
                    target_modules=list(recipe.training.target_modules),
                ),
            )
            trainer.remove_callback(PrinterCallback)  # stdout is reserved for the result table
            trainer.train()
    timing.seconds = time.perf_counter() - start_time
    return timing


def _get_distillation_directory(recipe: Recipe) -> Path:
    step = BuildPlan(recipe).steps["teach"]
    assert isinstance(step, CachedStep)
    return step.directory
