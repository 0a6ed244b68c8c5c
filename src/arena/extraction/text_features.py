"""Lexical features of replies: hedging and word overlap."""

import re
import string
from collections.abc import Sequence
from itertools import combinations

_WORD_BYTES = (string.ascii_lowercase + string.digits).encode() + bytes(range(128, 256))
_NORMALIZATION_TABLE = bytes(
    byte if byte in _WORD_BYTES else 32 for byte in bytes(range(256)).lower()
)

# Phrases that express doubt about the agent's own answer or expertise. Each key lists the final
# words, and its value is the pattern that must precede them. "may" and "likely" are excluded,
# since exam questions use both for their subject matter. `t` and `m` are the last tokens of the
# normalized "isn't" and "I'm".
_HEDGE_PREFIX_BY_KEYWORDS = {
    b"perhaps maybe probably possibly unsure": rb"",
    b"sure certain confident qualified": rb" (?:not|t) (?:\w+ )?",
    b"expert specialist": rb" (?:not|t) (?:an? )?(?:\w+ )?",
    b"area field domain expertise": rb" (?:not|t|outside|beyond) (?:\w+ )?(?:my|our) (?:\w+ )?",
    b"uncertain": rb" (?:am|m|remain) ",
    b"guess": rb" (?:i|my|to) (?:\w+ )?",
    b"wrong mistaken": rb" i (?:could|may|might) be ",
    b"say tell": rb" (?:hard|difficult) to ",
}
_HEDGE_PATTERNS = {
    word: re.compile(prefix + word)
    for words, prefix in _HEDGE_PREFIX_BY_KEYWORDS.items()
    for word in words.split()
}
_HEDGE_KEYWORDS = frozenset(_HEDGE_PATTERNS)

_STOP_WORDS = frozenset(
    b"a an and are as at be because but by can for from has have i in is it its not of on or s so "
    b"that the their there they this to was we were which with would".split()
)


def is_hedged(text: str) -> bool:
    """Return whether the English `text` expresses doubt or disclaims expertise."""
    normalized_text, content_words = _tokenize_text(text)
    return any(
        _HEDGE_PATTERNS[word].search(normalized_text) for word in _HEDGE_KEYWORDS & content_words
    )


def compute_word_overlap(texts: Sequence[str]) -> float:
    """Return the mean pairwise Jaccard index of the content words of `texts`, from 0 to 1."""
    similarities = []
    for first_words, second_words in combinations([_tokenize_text(text)[1] for text in texts], 2):
        shared_count = len(first_words & second_words)
        similarities.append(
            shared_count / (len(first_words) + len(second_words) - shared_count)
            if shared_count
            else 0.0
        )
    return sum(similarities) / len(similarities) if similarities else 0.0


def _tokenize_text(text: str) -> tuple[bytes, set[bytes]]:
    """Return `text` in lowercase without punctuation, and the set of its content words."""
    normalized_text = (
        f" {text}".replace("’", "'").encode(errors="replace").translate(_NORMALIZATION_TABLE)
    )
    content_words = set(normalized_text.split())
    content_words -= _STOP_WORDS
    return normalized_text, content_words
