"""Parsing of a question and its trailing choices from a single string."""

import re

from arena.schema.question import LETTERS, Question, validate_question_length

# `(A)`, `[A]`, `A)`, `A.` or `A:`, in either case.
_MARKER_PATTERN = re.compile(
    r"""
    (?: ^[ \t]*(?:[-*•][ \t]+)? | (?<=\s) | (?<=[?:,;]) )
    (?: (?P<open>[(\[])(?P<enclosed_letter>[A-Za-z])[)\]]
      | (?P<letter>[A-Za-z])(?P<close>\)|[.:](?=\s)) )
    """,
    re.VERBOSE | re.MULTILINE,
)


def parse_question(text: str) -> Question:
    # Validate before stripping whitespace, which could bring truncated input under the limit.
    validate_question_length(len(text))
    stem, choices = split_choices(text)
    return Question(id="typed", text=stem, choices=choices)


def split_choices(text: str) -> tuple[str, tuple[str, ...]]:
    """Split `text` into the question stem and the trailing choices A, B, …, which may be absent."""
    text = "\n".join(text.splitlines()).strip()
    markers = list(_MARKER_PATTERN.finditer(text))
    # Markers at the start of a line take precedence, since a choice may contain "(A) and (B)".
    line_start_markers = [marker for marker in markers if text[marker.start() - 1] == "\n"]
    for candidates in (line_start_markers, markers):
        sequence = _find_last_sequence(candidates)
        end_offsets = [marker.start() for marker in sequence[1:]] + [len(text)]
        choices = tuple(
            re.sub(r"[,;]( or)?$", "", " ".join(text[marker.end() : end].split()))
            for marker, end in zip(sequence, end_offsets, strict=False)
        )
        stem = text[: sequence[0].start()].strip() if sequence else ""
        if stem and len(sequence) > 1 and _is_choice_list(sequence, choices, text):
            return stem, choices
    return text, ()


def _find_last_sequence(markers: list[re.Match[str]]) -> list[re.Match[str]]:
    """Return the last consecutive sequence A, B, … of `markers` that have the same style."""
    last_sequence: list[re.Match[str]] = []
    sequence: list[re.Match[str]] = []
    for marker in markers:
        if sequence and _is_cross_reference(marker):
            continue
        if (
            sequence
            and _get_marker_style(marker) == _get_marker_style(sequence[0])
            and _get_choice_index(marker) == len(sequence)
        ):
            sequence.append(marker)
            last_sequence = sequence
        elif _get_choice_index(marker) == 0:
            sequence = [marker]
    return last_sequence


def _is_cross_reference(marker: re.Match[str]) -> bool:
    """Return whether `marker` refers to another choice, as in "(C) Both (A) and (B)"."""
    text, conjunctions = marker.string, (") and (", ") or (", ") nor (")
    follows_conjunction = text.endswith(conjunctions, 0, marker.start() + 1)
    return follows_conjunction or text.startswith(conjunctions, marker.end() - 1)


def _is_choice_list(sequence: list[re.Match[str]], choices: tuple[str, ...], text: str) -> bool:
    """Return False for prose: "Compare (a) and (b).", "Take vitamin A. Then vitamin B. Why?"."""
    if not all(choices) or any(choice in ("and", "or") for choice in choices):
        return False
    prefix = text[: sequence[0].start()].rstrip(" \t")
    return prefix.endswith(("\n", "?", ":", ".", "…", "_")) or not choices[-1].endswith(("?", "."))


def _get_choice_index(marker: re.Match[str]) -> int:
    return ord((marker["enclosed_letter"] or marker["letter"]).upper()) - ord(LETTERS[0])


def _get_marker_style(marker: re.Match[str]) -> tuple[str, bool]:
    letter = marker["enclosed_letter"] or marker["letter"]
    return marker["open"] or marker["close"], letter.isupper()
