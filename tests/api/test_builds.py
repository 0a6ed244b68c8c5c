from pathlib import Path

import pytest
import yaml

import arena
from tests.tiny_recipes import write_recipe


@pytest.mark.parametrize(
    "overrides", [{"name": "other"}, ["name=other"], "name=other"], ids=["dict", "list", "str"]
)
def test_dry_run_applies_overrides_and_writes_nothing(tmp_path, overrides):
    events = []
    recipe = Path(write_recipe(tmp_path))
    result = arena.build_recipe(recipe, set=overrides, dry_run=True, on_event=events.append)
    assert [(event.type, event.recipe) for event in events] == [("plan", "other")]
    assert repr(result) == "<BuildResult other: lineup=None, 0 steps executed>"
    assert not result.directory.exists()


@pytest.mark.slow
async def test_build_in_a_running_event_loop_keeps_override_values(tmp_path, capfd):
    recipe = write_recipe(tmp_path)
    description = "no: [1, 2]\n... # text"
    overrides = {"description": description, "personas.cy.adapter": tmp_path / "ann"}
    result = arena.build_recipe(recipe, set=overrides)
    assert (result.lineup, result.executed_steps[-1]) == ("tiny", "register")
    stored = yaml.safe_load((result.directory / "recipe.yaml").read_text())
    assert stored["description"] == description
    assert stored["personas"][2]["adapter"] == str(tmp_path / "ann")
    assert arena.build_recipe(recipe, set=overrides).executed_steps == ()
    assert capfd.readouterr() == ("", "")
