"""Writing and building recipes on tiny random models."""

import json
from pathlib import Path

import yaml

from arena.builds.plan import BuildPlan
from arena.builds.recipe_files import load_recipe
from arena.builds.runner import run_build
from arena.builds.state import BuildState
from tests.tiny_models import create_tiny_adapter, create_tiny_checkpoint

PERSONA_IDS = ("ann", "bob", "cy")


def write_recipe(directory: Path, **overrides) -> str:
    """Write a float32 recipe of three random adapters on `directory/base`, and return its path.

    `overrides` replace top-level keys of the recipe.
    """
    base_directory = create_tiny_checkpoint(directory / "base")
    for seed, persona_id in enumerate(PERSONA_IDS):
        create_tiny_adapter(directory / persona_id, base_directory, seed=seed)
    personas = [{"id": persona_id, "adapter": f"./{persona_id}"} for persona_id in PERSONA_IDS]
    recipe = {"base": "./base", "quant": "F32", "personas": personas} | overrides
    path = directory / "tiny.yaml"
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))
    return str(path)


def write_chats(path: Path, reply: str, chat_count: int = 10) -> Path:
    def create_chat(index):
        user_message = {"role": "user", "content": f"Question {index}{'?' * index}"}
        return {"messages": [user_message, {"role": "assistant", "content": reply}]}

    path.write_text("".join(json.dumps(create_chat(index)) + "\n" for index in range(chat_count)))
    return path


def run_recipe(recipe: str, *overrides: str, until: str | None = None) -> BuildState:
    """`overrides` are --set values."""
    state = BuildState()
    run_build(BuildPlan(load_recipe(recipe, overrides)), state.apply, until)
    return state


def list_executed_steps(state: BuildState) -> list[str]:
    return [step_id for step_id, step in state.steps.items() if step.status == "done"]


def get_step_directory(state: BuildState, step_id: str) -> Path:
    return Path(state.steps[step_id].path)
