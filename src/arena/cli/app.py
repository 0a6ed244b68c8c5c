"""`arena [QUESTION]`: the terminal app."""

import sys
from typing import Annotated

import typer

from arena.cli.flags import Flags, add_setting_flags
from arena.system.errors import InputError


@add_setting_flags()
def launch_app(
    flags: Flags,
    question: Annotated[str | None, typer.Argument(description="Debate this first.")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", description="Replay a recording; needs no model.")
    ] = False,
) -> None:
    """Open the app. Plain `arena` and `arena QUESTION` do the same."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The app needs a terminal.", "Use `arena debate QUESTION` without one.")
    from arena.tui.app import run_app

    run_app(flags, question, demo)
