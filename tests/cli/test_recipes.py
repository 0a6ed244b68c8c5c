from typer.testing import CliRunner

from arena.builds.recipe_files import load_recipe
from arena.cli.main import app
from tests.tiny_recipes import write_recipe


def run_recipes_command(*arguments):
    return CliRunner().invoke(app, ["recipes", *map(str, arguments)])


def test_invalid_recipe_is_listed_with_the_valid_ones(arena_home):
    (arena_home / "recipes").mkdir(parents=True)
    (arena_home / "recipes" / "broken.yaml").write_text("base: [")
    listing = run_recipes_command().stdout
    assert "broken" in listing
    assert "smoke" in listing


def test_copy_preserves_comments_and_paths_and_rejects_an_existing_file(tmp_path):
    copy_path = tmp_path / "mine.yaml"
    assert run_recipes_command("copy", "merge-only", copy_path).exit_code == 0
    assert load_recipe(str(copy_path)).personas == load_recipe("merge-only").personas
    assert run_recipes_command("show", copy_path).stdout.startswith("# Merges")
    assert "already exists" in str(run_recipes_command("copy", "smoke", copy_path).exception)


def test_check_validates_referenced_files(tmp_path):
    assert run_recipes_command("check", "paper").exit_code == 0
    (tmp_path / "ann.jsonl").write_text("oops")
    personas = [{"id": "ann", "data": "./ann.jsonl"}, {"id": "bob", "adapter": "./bob"}]
    assert "line 1" in str(
        run_recipes_command("check", write_recipe(tmp_path, personas=personas)).exception
    )
    result = run_recipes_command(
        "check", write_recipe(tmp_path), "--set", "personas.bob.adapter=./absent"
    )
    assert "no file or directory" in str(result.exception)
