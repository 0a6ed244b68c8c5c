"""`arena debate QUESTION`: one debate, streamed to stdout."""

import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from arena.cli.flags import Flags, MixOption, add_setting_flags
from arena.cli.output import display_progress


@add_setting_flags()
def run_debate_command(
    flags: Flags,
    question: Annotated[
        str, typer.Argument(description="The question, or - to read it from stdin.")
    ],
    choices: Annotated[
        list[str] | None, typer.Option("--choice", description="A choice; pass 2 to 10.")
    ] = None,
    mix: MixOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", description="Print one JSON object at the end.")
    ] = False,
) -> None:
    """Debate one question, next to the merged model's answer."""
    from arena.api.debates import run_debate
    from arena.api.events import RunEvent, RunOpened
    from arena.cli.debate_printer import DebatePrinter, print_debate_json
    from arena.schema.question import MAX_QUESTION_CHARS

    text = sys.stdin.read(MAX_QUESTION_CHARS + 1) if question == "-" else question
    printer: DebatePrinter | None = None
    progress_display = ExitStack()

    def handle_event(event: RunEvent) -> None:
        nonlocal printer
        if isinstance(event, RunOpened):
            progress_display.close()
            printer = None if as_json else DebatePrinter(event.state)
        elif printer:
            printer.print_event(event)

    with progress_display:
        result = run_debate(
            text,
            choices,
            mix=mix,
            stream=not as_json,
            on_event=handle_event,
            on_progress=progress_display.enter_context(display_progress()),
            **flags,
        )
    if as_json:
        print_debate_json(result)
