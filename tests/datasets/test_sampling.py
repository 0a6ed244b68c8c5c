import hashlib
from collections import Counter

import pytest

from arena.datasets.sampling import shuffle_choices, subsample_questions
from arena.schema.question import Question
from arena.system.errors import InputError

QUESTIONS = [
    Question(id=f"q{index}", text="?", choices=tuple("wxyz"), target="A") for index in range(400)
]


def test_smaller_sample_is_prefix_of_larger_sample():
    large_sample = subsample_questions(QUESTIONS, 100, seed=3)
    assert subsample_questions(QUESTIONS, 50, seed=3) == large_sample[:50]
    assert len(set(large_sample)) == 100
    assert subsample_questions(QUESTIONS, 100, seed=4) != large_sample


def test_sample_order_depends_only_on_sha256():
    def get_sort_key(question):
        return hashlib.sha256(f"draw\x1f0\x1f{question.id}".encode()).digest()

    expected = sorted(QUESTIONS, key=get_sort_key)[:10]
    assert subsample_questions(QUESTIONS[::-1], 10, seed=0) == expected


@pytest.mark.parametrize("sample_size", [0, -1, 401])
def test_subsample_rejects_out_of_range_size(sample_size):
    with pytest.raises(InputError, match="1 to 400"):
        subsample_questions(QUESTIONS, sample_size, seed=0)


def test_shuffle_remaps_target_uniformly_and_deterministically():
    shuffled = [shuffle_choices(question, seed=1) for question in QUESTIONS]
    assert {question.choices_by_label[question.target] for question in shuffled} == {"w"}
    assert {tuple(sorted(question.choices)) for question in shuffled} == {tuple("wxyz")}
    target_counts = Counter(question.target for question in shuffled)
    assert all(70 < target_counts[letter] < 130 for letter in "ABCD")
    assert shuffled == [shuffle_choices(question, seed=1) for question in QUESTIONS]


def is_shuffled(choice):
    question = Question(id="q", text="?", choices=("w", "x", "y", choice))
    return any(shuffle_choices(question, seed) != question for seed in range(5))


@pytest.mark.parametrize(
    "choice",
    [
        *("Both A and B", "none of the above", "All of these.", "(a) and (c) only", "A, B and C"),
        *("Neither", "All of the options given", "Only option B", "both a and b", "A or B"),
        *("a. and c. above", "A B and C"),
    ],
)
def test_choices_with_cross_references_are_not_shuffled(choice):
    assert not is_shuffled(choice)


@pytest.mark.parametrize("choice", ["Vitamin A", "I and II only", "A cat and a dog", "Both lungs"])
def test_choices_without_cross_references_are_shuffled(choice):
    assert is_shuffled(choice)
