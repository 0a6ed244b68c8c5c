"""Builds and analyses in a child process, so that the app imports no torch and survives a crash."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from arena.builds.events import BuildEvent, BuildFailed, LineLogged, parse_event
from arena.builds.state import BuildState
from arena.system.errors import ArenaError, to_arena_error
from arena.system.progress import OnProgress, Progress
from arena.system.subprocesses import ChildProcess, OnEvent, build_call_command

if TYPE_CHECKING:
    from arena.embeddings.report import EmbeddingReport

BUILD_FUNCTION = f"{__name__}:_build_recipe"
_ANALYSIS_FUNCTION = f"{__name__}:_analyze_embeddings"
_KILL_HINT = "Start it again to resume."


async def run_build(
    options: Mapping[str, object], state: BuildState, on_change: Callable[[], None]
) -> None:
    """Apply the events of a build to `state`, including a failure, which is not raised.

    `options` are the keyword arguments of build_recipe, and must be JSON-serializable.
    """

    def apply_event(event: BuildEvent) -> None:
        state.apply(event)
        on_change()

    with ChildProcess(
        build_call_command(BUILD_FUNCTION, dict(options)),
        on_event=lambda event_json: apply_event(parse_event(event_json)),
        on_log=lambda line: apply_event(LineLogged(step="", text=line)),
    ) as child:
        await child.wait_async()
    try:
        child.get_result("The build", kill_hint=_KILL_HINT)
    except ArenaError as error:
        if not state.error:
            apply_event(BuildFailed(message=error.message, hint=error.hint))


async def analyze_embeddings_in_subprocess(
    options: Mapping[str, object], on_progress: OnProgress
) -> EmbeddingReport:
    """Call `analyze_embeddings(**options)`. The values of `options` must be JSON-serializable."""
    from arena.embeddings.report import EmbeddingReport

    with ChildProcess(
        build_call_command(_ANALYSIS_FUNCTION, dict(options)),
        on_event=lambda fields: on_progress(Progress(*fields)),
    ) as child:
        await child.wait_async()
    return EmbeddingReport.model_validate(child.get_result("The analysis", kill_hint=_KILL_HINT))


def _build_recipe(options: dict[str, Any], emit: OnEvent) -> None:
    from arena.api.builds import build_recipe

    with _convert_errors():
        build_recipe(**options, on_event=lambda event: emit(event.model_dump_json()))


def _analyze_embeddings(options: dict[str, Any], emit: OnEvent) -> object:
    from arena.api.embeddings import analyze_embeddings
    from arena.builds.events import StepProgressed
    from arena.builds.reporter import StepReporter

    def emit_progress(event: BuildEvent) -> None:
        assert isinstance(event, StepProgressed)
        emit([event.text, event.fraction])

    # StepReporter limits the rate of progress events, each of which redraws the screen.
    reporter = StepReporter("embeddings", emit_progress)
    with _convert_errors():
        return analyze_embeddings(on_progress=reporter.report_progress, **options).model_dump(
            mode="json"
        )


@contextmanager
def _convert_errors() -> Iterator[None]:
    """Raise any exception as an ArenaError, and keep library warnings out of the log pane."""
    logging.basicConfig(handlers=[logging.NullHandler()])
    try:
        yield
    except Exception as error:
        raise to_arena_error(error) from error
