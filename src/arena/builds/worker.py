"""Running a build step that needs torch in a child process, which frees its memory on exit."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from arena.builds.events import StepFinished, StepMetrics, StepProgressed, parse_event
from arena.builds.launcher import run_on_hosts
from arena.builds.reporter import StepReporter
from arena.schema.record import Record
from arena.system.progress import Progress
from arena.system.subprocesses import CHILD_ENVIRONMENT, ChildProcess, OnEvent, serve_call

_WORKER_ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",  # the fetch step has downloaded every input
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TQDM_DISABLE": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONSAFEPATH": "1",  # unlike -P, this also applies to the ranks that a launcher starts
}


def run_worker(
    module: str,
    job: Record,
    directory: Path,
    reporter: StepReporter,
    host_launchers: Sequence[tuple[str, Sequence[str]]] = (("", ()),),
) -> StepMetrics:
    """Run `module`, which must call `serve_job`, on `job`, and return the step's metrics.

    `host_launchers` pairs each host, the local one first, with the arguments between `python` and
    `-m`. The job is passed as a file in `directory`, which every host must be able to read.
    """

    def forward_event(event_json: str) -> None:
        event = parse_event(event_json)
        if isinstance(event, StepProgressed):  # its elapsed time must count from the step's start
            reporter.report_progress(Progress(event.text, event.fraction))
        else:
            reporter.emit(event)

    job_path = directory / "job.json"
    job_path.write_text(job.model_dump_json(), "utf-8")
    (_, local_command), *remote_commands = (
        (host, [sys.executable, *launcher, "-m", module, str(job_path), reporter.step_id])
        for host, launcher in host_launchers
    )
    with (
        ChildProcess(
            local_command,
            on_event=forward_event,
            on_log=reporter.log,
            environment=_WORKER_ENVIRONMENT,
        ) as child,
        run_on_hosts(remote_commands, CHILD_ENVIRONMENT | _WORKER_ENVIRONMENT, child.kill),
    ):
        child.wait()
    job_path.unlink()
    result_json = child.get_result(
        f"The step {reporter.step_id}",
        kill_hint="Run the build again to resume.",
        crash_hint="See build.log.",
    )
    return StepFinished.model_validate_json(result_json).metrics


def serve_job[Job: Record](
    job_type: type[Job], run_job: Callable[[Job, StepReporter], StepMetrics]
) -> None:
    """Call `run_job` in a process that `run_worker` started."""
    job_path, step_id = sys.argv[1:]

    def load_and_run_job(emit: OnEvent) -> str:
        job = job_type.model_validate_json(Path(job_path).read_bytes())
        metrics = run_job(job, StepReporter(step_id, lambda event: emit(event.model_dump_json())))
        return StepFinished(step=step_id, metrics=metrics).model_dump_json()

    serve_call(load_and_run_job)
