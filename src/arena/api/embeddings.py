"""Comparing the hidden states of a lineup's models."""

from os import fspath
from typing import Unpack

from arena.api.boundary import public_function
from arena.api.conversion import (
    create_question_selection,
    extract_setting_flags,
    format_adapter_weights,
    to_path,
)
from arena.api.options import EmbeddingOptions
from arena.embeddings.figures import save_figures
from arena.embeddings.plan import plan_embeddings
from arena.embeddings.report import EmbeddingReport, build_embedding_report, read_accuracy
from arena.system.extras import require_extra
from arena.system.progress import OnProgress, ignore_progress

_QUESTION_SOURCES = ("mmlu", "gsm8k", "questions", "sample")


@public_function
def analyze_embeddings(
    *, on_progress: OnProgress | None = None, **options: Unpack[EmbeddingOptions]
) -> EmbeddingReport:
    """Compare the hidden states of the base model, the personas and their merges.

    Set one of `mmlu`, `gsm8k`, `questions` and `sample`. `run` adds that run's accuracies, and
    `figures` is an output directory for charts. States that are not cached need the train extra.
    """
    on_progress = on_progress or ignore_progress
    selection = create_question_selection(options, _QUESTION_SOURCES)
    run, figure_directory = options.get("run"), options.get("figures")
    if figure_directory:
        require_extra("plots", "--figures")
    adapter_weights = format_adapter_weights(options.get("mix"))
    plan = plan_embeddings(selection, extract_setting_flags(options), adapter_weights, on_progress)
    run_accuracy = read_accuracy(plan, fspath(run)) if run else None
    plan.compute_missing_states(on_progress)
    report = build_embedding_report(plan, run_accuracy)
    if figure_directory:
        save_figures(report, to_path(figure_directory))
    return report
