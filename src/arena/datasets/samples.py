"""The bundled sample questions, with which the TUI and a first benchmark need no download."""

from pathlib import Path

from arena.datasets.files.loader import load_questions
from arena.schema.question import Question


def load_sample_questions() -> list[Question]:
    return load_questions(Path(__file__).with_name("samples.csv"))
