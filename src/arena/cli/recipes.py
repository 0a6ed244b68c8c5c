"""`arena recipes`: list, show, copy and check recipes."""

from pathlib import Path
from typing import Annotated

import typer

from arena.cli.build import OverridesOption, RecipeArgument
from arena.cli.output import print_message, stdout_console
from arena.system.atomic_files import write_atomically
from arena.system.errors import InputError
from arena.system.text import sanitize_text

app = typer.Typer(description="List the recipes, or show, copy or check one.")


@app.callback(invoke_without_command=True)
def print_recipes(context: typer.Context) -> None:
    if context.invoked_subcommand:
        return
    from rich.table import Table

    from arena.builds.recipe_files import list_recipes, load_recipe

    table = Table("recipe", "base", "description", box=None, pad_edge=False)
    for name in list_recipes():
        try:
            recipe = load_recipe(name)
            cells = (name, recipe.base, recipe.description)
        except InputError as error:  # the other recipes are still listed
            cells = (name, "", error.message)
        table.add_row(*map(sanitize_text, cells))
    stdout_console.print(table)


@app.command("show")
def show_recipe(recipe: RecipeArgument) -> None:
    """Print a recipe's file."""
    from arena.builds.recipe_files import find_recipe
    from arena.schema.parsing import read_text

    print(sanitize_text(read_text(find_recipe(recipe))), end="")


@app.command("copy")
def copy_recipe(
    recipe: RecipeArgument,
    destination: Annotated[
        Path | None, typer.Argument(metavar="TO", description="The new file, or its directory.")
    ] = None,
) -> None:
    """Copy a recipe, to edit it. The new file's name becomes the lineup's."""
    from arena.builds.recipe_files import find_recipe, read_with_absolute_paths

    source, target = find_recipe(recipe), destination or Path()
    text = read_with_absolute_paths(source)
    if target.is_dir():
        target /= f"my-{source.name}"
    target = target if target.suffix in (".yaml", ".yml") else Path(f"{target}.yaml")
    if target.exists():
        raise InputError(f"{target} already exists.", "Choose another file name.")
    print(write_atomically(target, text))


@app.command("check")
def check_recipe(recipe: RecipeArgument, overrides: OverridesOption = None) -> None:
    """Check a recipe and the files that it names, without downloading or building."""
    from arena.builds.plan import BuildPlan
    from arena.builds.recipe_files import load_recipe
    from arena.builds.runner import get_step_statuses

    planned = get_step_statuses(BuildPlan(load_recipe(recipe, overrides or ())))
    print_message(f"'{planned.recipe}' is valid, and has {len(planned.steps)} steps.", style="")
