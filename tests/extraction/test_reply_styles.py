import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from arena.extraction.answers import extract_answer, list_peer_names
from arena.schema.agent import Agent, Lineup
from arena.schema.question import Question

PLANETS = ("Mars", "Venus", "Saturn", "Earth", "Pluto", "Ceres", "Eris", "Io", "Titan", "Vesta")
CLAUSES = ("it is hot", "it does not spin, because it is locked", "it is not solid")


def extract_value(text, choices=(), target=None, **options):
    question = Question(
        id="q", text="?", choices=choices, target=target or (None if choices else "0")
    )
    extracted = extract_answer(text, question, **options)
    return extracted and extracted.answer


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Answer: C\n\n\\boxed{E = mc^2}", "C"),
        ("故选C", "C"),
        ("答案：Ｃ", "C"),
        ("✅ Final Answer: ✅ **C. Saturn**", "C"),
        ("Respuesta: C", "C"),
        ("So neither A nor B is the correct answer.", None),
        ("The answer is C.\n\nMars is dusty, so option A is correct.", "C"),
        ("The answer is C. Wait, it has no surface, so option A is correct.", "A"),
        ("C. Rings are its best known feature.", "C"),
        ("C. Saturn (the sixth planet)", "C"),
        ("The planet with rings is C. Saturn. It is a gas giant.", "C"),
        ("A. Mars B. Venus C. Saturn", None),
        ("I would answer with the letter C.", "C"),
        ("Answer: I believe it is C", "C"),
        ("[THINK]The answer is (A).[/THINK]It has rings. (C)", "C"),
        ("[THINK]The answer is (A).", None),
        ("The answer is (A). But it has no rings.\n\n(C)", "C"),
        ("At first glance the answer is (A).", None),
        ("(A) Mars is red.\n(B) Venus is hot.\n(C) Saturn has rings.\n\n(C)", "C"),
        ("The answer is (C). The pilot says the answer is (A).", "C"),
        ("The passage says the answer is (C).", "C"),
        ("As an expert I think the answer is (C).", "C"),
        ("It has rings, so the answer is saturn.", "C"),
        ("The answer is (A). No: the answer is Saturn.", "C"),
        ("The answer is Mars or Venus.", None),
        ("Answer: Mars has no rings", None),
        ("Saturn.", "C"),
        ("It has rings, so the planet is **Saturn**.", "C"),
        ("So I don't think it is Saturn.", None),
        ("Agent 2 wrote:\n> Final answer: (A)", None),
    ],
)
def test_extracts_letter(text, expected):
    assert extract_value(text, PLANETS) == expected


@pytest.mark.parametrize(
    ("text", "choices", "expected"),
    [
        ("C. It is not solid.", CLAUSES, "C"),
        ("B. It stays still, as it cannot turn.", CLAUSES, "B"),
        ("The answer is B cells.", ("Paris", "T cells", "B cells"), "C"),
        ("The answer is -4.", ("4", "-4"), "B"),
        ("The answer is 1.5.", ("1", "2"), None),
        ("Answer: 2 + 3", ("2", "5"), None),
        ("The answer is Co.", ("Co", "CO"), "A"),
    ],
)
def test_distinguishes_choice_text_from_surrounding_text(text, choices, expected):
    assert extract_value(text, choices) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("That fills 9 boxes and 3 remain.\n\n> **Final answer: 9**", "9"),
        ("I get 9.\nAgent 2 wrote:\n> Final answer: 4", "9"),
        ("He saves **$45** in 3 weeks.", "45"),
        ("He saves $45 in 3 weeks.", "45"),
        ("He saves $45 because each week adds 15.", "45"),
        ("The area is 45 m^2.", "45"),
        (r"The rate is $45\ \text{m s}^{-1}$.", "45"),
        ("He saves 45 dollars.\n\nConfidence: 0.9", "45"),
        ("He saves 45 dollars. I am 95% sure.", "45"),
        ("The answer is 45 000.", "45000"),
        (r"The answer is $4.5 \times 10^{4}$.", "45000"),
        ("It is 4.5 × 10⁻².", "0.045"),
        ("He had 50 and lost 5. He has forty-five left.", "45"),
        ("Take 5 from 110. The answer is one hundred and five.", "105"),
        ("He has 45. That is the one to use for the two boxes.", "45"),
        ("Das ergibt 4,5 Liter.", "4.5"),
        ("Antwort: 1.250,5", "1250.5"),
        ("#### 45\n\nQuestion: What is 1 + 1?\n#### 2", "45"),
        ("To get the answer: add 40 and 5.\n40 + 5 = 45", "45"),
        ("Answer: After 3 weeks he has 45 dollars.", "45"),
        (r"There are $\boxed{45}$ roots of $g(x) = 1$.", "45"),
        (r"\boxed{45,\!000}", "45000"),
        (r"\boxed{3^{4}}", "81"),
        (r"\boxed{\frac34}", "0.75"),
        (r"\boxed{45 \text{ cm}^2}", "45"),
        (r"\boxed{9^{9^{9^{9}}}}", "9^{9^{9^{9}}}"),
    ],
)
def test_extracts_number(text, expected):
    assert extract_value(text) == expected


def test_prefers_number_that_the_question_does_not_give():
    question = Question(id="q", text="How long do 4 workers take?", target="0")
    assert extract_answer("They finish in 3 days using 4 workers.", question).answer == "3"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("6 * 7 = 42, and then", None), ("The answer is 4", None), ("The answer is 42. Also", "42")],
)
def test_truncated_reply_needs_complete_answer_statement(text, expected):
    assert extract_value(text, is_truncated=True) == expected


def test_peer_names_come_from_the_lineup():
    debaters = (
        Agent(id="ada", name="Ada", model="tiny", role="a ship's pilot"),
        Agent(id="bo", name="Bo (C++)", model="tiny"),
    )
    lineup = Lineup(name="crew", model="tiny", debaters=debaters)
    text = "The answer is 4.\nAda: The answer is 5. The pilot suggests the answer is 5."
    assert extract_value(text, peer_names=list_peer_names(lineup, "bo")) == "4"
    assert extract_value(text, peer_names=list_peer_names(lineup, "ada")) == "5"


def test_duplicate_choice_counts_as_the_target():
    choices = ("Mars", "Io", "Mars", "MARS")
    assert extract_value("The answer is (A).", choices, target="C") == "C"
    assert extract_value("The answer is (C).", choices, target="B") == "A"
    assert extract_value("The answer is (D).", choices, target="C") == "D"
    assert extract_value("The answer is (A).", ("", ""), target="B") == "A"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        (r"\boxed{5\sqrt{2}}", "5", r"5\sqrt{2}"),
        (r"The answer is $5\sqrt{2}$.", "5", r"5\sqrt{2}"),
        (r"\boxed{\sqrt{50}}", r"5\sqrt{2}", r"5\sqrt{2}"),
        (r"\boxed{\sqrt{49}}", "7", "7"),
        (r"\boxed{\binom{5}{2}}", "7", "10"),
        (r"\boxed{3 + 4}", "3", "7"),
    ],
)
def test_expression_is_compared_by_value_in_any_thread(text, target, expected):
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(extract_value, text, target=target).result() == expected


@pytest.mark.slow
def test_plain_number_does_not_import_math_verify():
    script = (
        "import sys; from arena.extraction.answers import Question, extract_answer;"
        "extract_answer('It is 2.', Question(id='q', text='?', target='1'));"
        "sys.exit('math_verify' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
