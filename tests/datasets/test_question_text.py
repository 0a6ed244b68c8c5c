import pytest

from arena.datasets.question_text import parse_question
from arena.system.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "Which is red?\nA) Mars\nB) Venus\nC) The Moon",
        "Which is red?\r\n\r\n  (A) Mars\r\n  (B) Venus\r\n  (C) The\r\n      Moon\r\n",
        "Which is red?\nA. Mars\nB. Venus\nC. The Moon",
        "Which is red?\n- a) Mars\n- b) Venus\n- c) The Moon",
        "Which is red? (A) Mars (B) Venus (C) The Moon",
        "Which is red? A) Mars, B) Venus, or C) The Moon",
        "Which is red?\nA: Mars   B: Venus   C: The Moon",
    ],
)
def test_trailing_options_are_parsed_as_choices(text):
    question = parse_question(text)
    assert (question.id, question.text) == ("typed", "Which is red?")
    assert question.choices == ("Mars", "Venus", "The Moon")


@pytest.mark.parametrize(
    "text",
    [
        "Is free will an illusion?",
        "Compare (a) and (b).",
        "I take vitamin A. She takes vitamin B. Who is better off?",
        "If P(A) = 0.5 and P(B) = 0.2, what is P(A) P(B)?",
        "Why?\nA) Only one option",
        "Explain (a) why it rains and (b) why it snows.",
    ],
)
def test_prose_is_parsed_as_open_question(text):
    question = parse_question(text)
    assert (question.text, question.choices) == (text, ())


@pytest.mark.parametrize("separator", ["\n", " "])
def test_choice_may_reference_other_choices(separator):
    question = parse_question(separator.join(("Which?", "(A) x", "(B) y", "(C) Both (A) and (B)")))
    assert question.choices == ("x", "y", "Both (A) and (B)")


def test_only_last_list_is_parsed_as_choices():
    question = parse_question("Given:\nA. It rains\nB. It snows\nWhich holds?\nA. One\nB. Two")
    assert question.text.endswith("It snows\nWhich holds?")
    assert question.choices == ("One", "Two")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "empty"),
        ("Which?" + "".join(f"\n{letter}) x" for letter in "ABCDEFGHIJK"), "not 11"),
    ],
)
def test_parse_question_rejects_empty_text_and_too_many_choices(text, message):
    with pytest.raises(InputError, match=message):
        parse_question(text)
