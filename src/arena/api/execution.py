"""The asynchronous core of debates and benchmarks: the app awaits it, and the API blocks on it."""

from collections.abc import Awaitable, Callable, Iterable

from arena.api.events import OnRunEvent, RunOpened
from arena.config.settings import Settings
from arena.datasets.sampling import shuffle_choices
from arena.evaluation.planner import Benchmark
from arena.evaluation.runner import Run
from arena.evaluation.session import Session, list_required_models
from arena.runlog.state import RunState
from arena.schema.agent import Lineup
from arena.schema.question import Question
from arena.system.progress import OnProgress

ConfirmDownload = Callable[[Iterable[str]], Awaitable[bool]]


async def open_confirmed_session(
    settings: Settings, lineup: Lineup, confirm_download: ConfirmDownload, on_progress: OnProgress
) -> Session | None:
    """Load the models of live debates, or return None if `confirm_download` rejects them."""
    if not await confirm_download(list_required_models(settings, lineup)):
        return None
    return await Session.open(settings, lineup, on_progress=on_progress)


def start_debate(
    session: Session, question: Question, on_event: OnRunEvent | None, stream: bool
) -> Run:
    """Create the log of a debate on `question`. The caller runs its rounds and closes the Run."""
    if session.settings.shuffle_choices:
        question = shuffle_choices(question, session.settings.seed)
    run = session.start_run([question], on_event=on_event, stream=stream)
    try:
        _send_run_opened(run, on_event)
    except BaseException:
        run.close()
        raise
    return run


async def execute_debate(
    session: Session, question: Question, on_event: OnRunEvent | None, stream: bool
) -> RunState:
    with start_debate(session, question, on_event, stream) as run:
        await run.run_question(question.id)
    return run.state


async def execute_benchmark(
    benchmark: Benchmark, on_event: OnRunEvent | None, on_progress: OnProgress
) -> RunState:
    """Load the models and run the unfinished questions. Cancellation leaves a resumable log."""
    async with benchmark.open(on_event, on_progress) as run:
        _send_run_opened(run, on_event)
        await run.run_all_questions()
    return run.state


def _send_run_opened(run: Run, on_event: OnRunEvent | None) -> None:
    if on_event:
        on_event(RunOpened(run.state.header.run_id, run.path, run.state))
