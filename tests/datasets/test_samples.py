from collections import Counter

from arena.datasets.samples import load_sample_questions


def test_samples_are_balanced_across_subjects_and_targets():
    counts = Counter((question.subject, question.target) for question in load_sample_questions())
    subjects = ("humanities", "mathematics", "medicine")
    assert counts == {(subject, letter): 3 for subject in subjects for letter in "ABCD"}
