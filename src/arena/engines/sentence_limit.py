"""The stop condition for replies with `max_sentences`."""

from arena.schema.engine import Request
from arena.system.text import find_sentence_ends

# After this fraction of `max_tokens`, the reply stops at the next sentence end.
SOFT_LIMIT_FRACTION = 0.6


def is_sentence_limit_reached(request: Request, text: str, token_count: int, piece: str) -> bool:
    """Return whether the reply stops before `piece`, which the caller then discards.

    A sentence end is detectable only from the piece that follows it. `text` is the reply before
    `piece`, and has `token_count` tokens.
    """
    sampling = request.sampling
    if sampling.max_sentences is None or token_count < sampling.min_tokens:
        return False
    terminator = get_text_before_newline(piece)
    if not piece[len(terminator) :][:1].isspace():
        return False
    full_text = request.assistant_prefix + text + terminator
    sentence_ends = find_sentence_ends(full_text + " ")
    if sentence_ends[-1:] != [len(full_text)] or len(sentence_ends) < sampling.min_sentences:
        return False
    is_past_soft_limit = token_count >= SOFT_LIMIT_FRACTION * sampling.max_tokens
    return len(sentence_ends) >= sampling.max_sentences or is_past_soft_limit or "\n" in piece


def get_text_before_newline(piece: str) -> str:
    """Return the text before the newline in `piece`, or "" if it has no newline.

    Some tokenizers encode a period and the following newline as one token.
    """
    return piece.partition("\n")[0].rstrip() if "\n" in piece else ""
