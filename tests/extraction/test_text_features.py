import pytest

from arena.extraction.text_features import compute_word_overlap, is_hedged


@pytest.mark.parametrize(
    "text",
    [
        "Perhaps it is the liver.",
        "I’m not entirely sure.",
        "This isn't my area of expertise, but B.",
        "I am not a medical expert.",
        "My best guess is (C).",
        "I could be wrong.",
    ],
)
def test_is_hedged_detects_doubt(text):
    assert is_hedged(text)


@pytest.mark.parametrize(
    "text", ["", "I am sure.", "The most likely cause may be a virus.", "In my field, B is wrong."]
)
def test_is_hedged_ignores_confident_statements(text):
    assert not is_hedged(text)


def test_word_overlap_is_mean_jaccard_index_of_content_words():
    assert compute_word_overlap(["The liver makes bile.", "BILE, the liver makes!"]) == 1
    overlap = compute_word_overlap(["liver bile", "liver blood", "The é"])
    assert overlap == pytest.approx((1 / 3 + 0 + 0) / 3)
    assert compute_word_overlap(["alone"]) == compute_word_overlap(["", "the"]) == 0
