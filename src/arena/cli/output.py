"""Terminal output. Stdout carries only data; progress and messages go to stderr."""

from collections.abc import Generator
from contextlib import contextmanager

from rich.console import Console

from arena.system.progress import OnProgress, Progress
from arena.system.text import sanitize_text

# Markup is disabled, so text from a user or a model is never parsed as markup.
stdout_console = Console(markup=False, highlight=False, emoji=False)
stderr_console = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_message(text: str, style: str = "dim") -> None:
    """Print `text` on stderr."""
    stderr_console.print(sanitize_text(text), style=style, soft_wrap=True)


@contextmanager
def display_progress() -> Generator[OnProgress]:
    """Show a bar for the current step if stderr is a terminal, and otherwise one line per step."""
    from rich import progress

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=stderr_console,
        transient=True,
        redirect_stdout=False,
        disable=not stderr_console.is_terminal,
    )

    def update_bar(update: Progress) -> None:
        description = sanitize_text(update.description)
        if not bar.tasks or bar.tasks[0].description != description:
            for task_id in bar.task_ids:
                bar.remove_task(task_id)
            bar.add_task(description, total=None)
            if bar.disable:
                print_message(description)
        if update.fraction is not None:
            bar.update(bar.task_ids[0], total=1, completed=update.fraction)

    with bar:
        yield update_bar
