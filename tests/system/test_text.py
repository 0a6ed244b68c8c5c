import pytest

from arena.system.text import find_sentence_ends, sanitize_text, split_thinking


def test_sanitize_text_replaces_only_control_characters():
    assert sanitize_text("x[i] 2*3*4 [/INST] 漢字 🙂\r\n") == "x[i] 2*3*4 [/INST] 漢字 🙂\n"
    assert sanitize_text("\x1b[2J\u202eevil\x9b") == "\ufffd[2J\ufffdevil\ufffd"


@pytest.mark.parametrize(
    ("text", "expected_count"),
    [
        ("It is 3.5 meters. So it fits! ", 2),
        ("Dr. Snow, e.g. in the U.S. and John F. Kennedy", 0),
        ('He said "no." Then he left.', 1),
        ("It was 1453. It takes vitamin C. ", 2),
        ("1. First", 0),
    ],
)
def test_find_sentence_ends_ignores_abbreviations_and_numbers(text, expected_count):
    assert len(find_sentence_ends(text)) == expected_count


@pytest.mark.parametrize(
    ("text", "expected_parts"),
    [
        ("<think>\nhmm\n</think>\n\nYes.", ("hmm", "Yes.")),
        ("hmm</think>Yes.", ("hmm", "Yes.")),
        ("<think>hmm", ("hmm", "")),
        ("Yes.", ("", "Yes.")),
    ],
)
def test_split_thinking_separates_reasoning_from_reply(text, expected_parts):
    assert split_thinking(text) == expected_parts
