"""MMLU, from the Hub or from its original CSV files, with the same ids and order from both."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from arena.datasets.hub import load_hub_rows
from arena.schema.question import LETTERS, Question
from arena.schema.subjects import GROUP_BY_SUBJECT
from arena.system.errors import InputError, suggest_name

AUXILIARY_SPLIT = "auxiliary_train"
DIRECTORY_BY_SPLIT = {
    "test": "test",
    "validation": "val",
    "dev": "dev",
    AUXILIARY_SPLIT: AUXILIARY_SPLIT,
}

Row = tuple[str, Sequence[str]]  # the subject, and the cells: question, four choices, answer


def load_mmlu(
    split: str = "test", subjects: Iterable[str] = (), data_dir: Path | str | None = None
) -> list[Question]:
    """Return the questions ordered by subject and row. `subjects` accepts groups such as `stem`."""
    split = "validation" if split == "val" else split
    if split not in DIRECTORY_BY_SPLIT:
        raise InputError(f"MMLU has no split '{split}'.", suggest_name(split, DIRECTORY_BY_SPLIT))
    requested_subjects = _expand_subject_groups(subjects)
    if requested_subjects and split == AUXILIARY_SPLIT:
        raise InputError(f"MMLU's {AUXILIARY_SPLIT} split has no subjects.", "Remove --subjects.")
    rows = (
        _read_local_rows(data_dir, split, requested_subjects)
        if data_dir
        else _read_hub_rows(split, requested_subjects)
    )
    row_counts: Counter[str] = Counter()
    questions = []
    for subject, (text, *choices, target) in sorted(rows, key=lambda row: row[0]):
        question_id = f"{subject}/{split}/{row_counts[subject]}"
        row_counts[subject] += 1
        if text.strip():
            stripped_choices = tuple(choice.strip() for choice in choices)
            questions.append(
                Question(
                    id=question_id,
                    text=text.strip(),
                    choices=stripped_choices,
                    target=target,
                    subject=subject,
                )
            )
    return questions


def load_training_questions(data_dir: Path | str | None, auxiliary: bool = False) -> list[Question]:
    """Return deduplicated questions from the non-test splits, excluding any in the test split."""
    seen_fingerprints = {question.fingerprint for question in load_mmlu("test", data_dir=data_dir)}
    questions = []
    for split in (AUXILIARY_SPLIT,) if auxiliary else ("validation", "dev"):
        for question in load_mmlu(split, data_dir=data_dir):
            if (fingerprint := question.fingerprint) not in seen_fingerprints:
                seen_fingerprints.add(fingerprint)
                questions.append(question)
    return questions


def _expand_subject_groups(names: Iterable[str]) -> set[str]:
    subjects_by_name = {subject: {subject} for subject in GROUP_BY_SUBJECT}
    for subject, group in GROUP_BY_SUBJECT.items():
        subjects_by_name.setdefault(_normalize_name(group), set()).add(subject)
    subjects: set[str] = set()
    for name in names:
        if _normalize_name(name) not in subjects_by_name:
            raise InputError(f"MMLU has no subject '{name}'.", suggest_name(name, subjects_by_name))
        subjects |= subjects_by_name[_normalize_name(name)]
    return subjects


def _normalize_name(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def _read_hub_rows(split: str, requested_subjects: set[str]) -> Iterator[Row]:
    for row in load_hub_rows("cais/mmlu", "all", split):
        subject = row["subject"] or "auxiliary"
        if not requested_subjects or subject in requested_subjects:
            yield subject, (row["question"], *row["choices"], LETTERS[row["answer"]])


def _read_local_rows(
    data_dir: Path | str, split: str, requested_subjects: set[str]
) -> Iterator[Row]:
    directory_name = DIRECTORY_BY_SPLIT[split]
    directory = Path(data_dir).expanduser() / "mmlu" / directory_name
    suffix = f"_{directory_name}.csv"
    requested_paths = [directory / f"{subject}{suffix}" for subject in requested_subjects]
    paths = requested_paths or list(directory.glob("[!.]*.csv"))
    if not paths:
        raise InputError(
            f"There are no MMLU files in {directory}.",
            f"--data-dir must contain files such as mmlu/{directory_name}/anatomy{suffix}.",
        )
    for path in sorted(paths):
        subject = "auxiliary" if split == AUXILIARY_SPLIT else path.name.removesuffix(suffix)
        for cells in _read_csv(path):
            yield subject, cells


def _read_csv(path: Path) -> Iterator[list[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            for cells in filter(None, reader):
                if len(cells) != 6 or cells[-1] not in ("A", "B", "C", "D"):
                    raise InputError(
                        f"{path}, line {reader.line_num}: expected a question, four choices and "
                        "a letter.",
                        "For a custom file, use --questions.",
                    )
                yield cells
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not one of MMLU's CSV files: {error}.") from error
