"""`arena replay RUN`: a logged run, replayed in the app."""

import sys
from typing import Annotated

import typer

from arena.cli.flags import RUN_HELP
from arena.system.errors import InputError


def replay_run(
    run: Annotated[str, typer.Argument(description=RUN_HELP)] = "last",
    question_id: Annotated[
        str | None,
        typer.Option("--question", metavar="ID", description="Start at this question of a bench."),
    ] = None,
    speed: Annotated[float, typer.Option(ge=0.01, le=1024, description="1 is real time.")] = 1,
) -> None:
    """Replay a run in the four panes, with no model."""
    from arena.runlog.replay import load_recording
    from arena.runlog.store import find_run

    recording = load_recording(find_run(run), question_id)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("A replay needs a terminal.", f"Use `arena report {run}` without one.")

    from arena.tui.app import ArenaApp, run_and_exit
    from arena.tui.screens.replay import ReplayScreen

    run_and_exit(ArenaApp(replay_screen=ReplayScreen(recording, speed)))
