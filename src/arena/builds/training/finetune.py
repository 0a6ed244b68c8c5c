"""Fine-tuning one persona in a worker process. Only the worker imports torch."""

from arena.builds.events import StepMetrics
from arena.builds.launcher import build_launcher_arguments
from arena.builds.reporter import StepReporter
from arena.builds.training.job import TrainJob
from arena.builds.worker import run_worker, serve_job
from arena.system.progress import Progress


def fine_tune(job: TrainJob, reporter: StepReporter) -> StepMetrics:
    """Write a PEFT adapter or a full model to `job.output_directory`, resuming if possible."""
    reporter.report_progress(Progress("Loading torch and the base model"))
    hosts = job.config.hosts or ("",)
    host_launchers = list(zip(hosts, build_launcher_arguments(job.config), strict=True))
    module = "arena.builds.training.finetune"
    return run_worker(module, job, job.output_directory, reporter, host_launchers)


def _run_job(job: TrainJob, reporter: StepReporter) -> StepMetrics:
    from arena.builds.training.trainer import train_model

    return train_model(job, reporter)


if __name__ == "__main__":
    serve_job(TrainJob, _run_job)
