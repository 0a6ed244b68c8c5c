"""Selecting the questions for distillation."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, zip_longest
from pathlib import Path

from arena.datasets.files.loader import load_questions
from arena.datasets.mmlu import load_training_questions
from arena.datasets.samples import load_sample_questions
from arena.datasets.sampling import subsample_questions
from arena.schema.question import Question
from arena.system.errors import InputError

MAX_FALLBACK_QUESTIONS = 2  # per example, tried if every reply to its question is rejected


def select_prompts(
    source: str, data_dir: Path | str | None, example_count: int, max_chars: int | None, seed: int
) -> list[list[Question]]:
    """Return the candidates of each example: a question, then fallbacks with the same target label.

    Target labels are assigned round-robin, so they stay balanced even if the teacher is biased
    toward some labels and fails more often on the others.
    """
    usable_questions = {
        question.fingerprint: question
        for question in _load_source(source, data_dir)
        if not max_chars or len(question.text) + sum(map(len, question.choices)) <= max_chars
    }
    usable_count = len(usable_questions)
    if usable_count < example_count:
        raise InputError(
            f"teach.source '{source}' has {usable_count:,} usable questions, "
            f"but teach.questions and teach.held_out require {example_count:,}.",
            "Lower those counts, raise teach.max_question_chars or choose another source.",
        )
    shuffled_questions = subsample_questions(list(usable_questions.values()), usable_count, seed)
    questions_by_label = _group_by_label(shuffled_questions)
    groups = (questions_by_label[label] for label in sorted(questions_by_label))
    interleaved_questions = list(filter(None, chain.from_iterable(zip_longest(*groups))))
    candidate_lists = [[question] for question in interleaved_questions[:example_count]]
    fallbacks_by_label = _group_by_label(interleaved_questions[example_count:])
    # Fallbacks are taken from the end, so that a larger `example_count` keeps the same prefix.
    for candidates in candidate_lists:
        fallbacks = fallbacks_by_label[_get_target_label(candidates[0])]
        candidates += [fallbacks.pop() for _ in range(min(MAX_FALLBACK_QUESTIONS, len(fallbacks)))]
    return candidate_lists


def _group_by_label(questions: Iterable[Question]) -> defaultdict[str, list[Question]]:
    groups = defaultdict(list)
    for question in questions:
        groups[_get_target_label(question)].append(question)
    return groups


def _get_target_label(question: Question) -> str:
    """Return the label of the correct choice, or "" if there are no choices or no target."""
    return (question.choices and question.target) or ""


def _load_source(source: str, data_dir: Path | str | None) -> list[Question]:
    if source in ("mmlu", "mmlu-auxiliary"):
        return load_training_questions(data_dir, auxiliary=source != "mmlu")
    return load_sample_questions() if source == "sample" else load_questions(Path(source))
