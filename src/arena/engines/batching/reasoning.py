"""A chat template's reasoning markers, and their translation to and from `<think>…</think>`."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from arena.engines.batching.tokenizer import Tokenizer
from arena.system.errors import InputError
from arena.system.text import THINK_END, THINK_START

PROBE_QUESTION = {"role": "user", "content": "ProbeQuestion"}
PROBE_ANSWER = "ProbeAnswer"
_PROBE_REASONING = "ProbeReasoning"
# The forms in which templates accept an assistant message's reasoning.
_REASONING_MESSAGES: tuple[dict[str, Any], ...] = (
    {"content": PROBE_ANSWER}
    | dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _PROBE_REASONING),
    {
        "content": [
            {"type": "thinking", "thinking": _PROBE_REASONING},
            {"type": "text", "text": PROBE_ANSWER},
        ]
    },
)
# For templates that contain their markers but never render a plain message's reasoning.
_KNOWN_MARKERS = (
    (THINK_START, THINK_END),
    ("<|channel>thought", "<channel|>"),
    ("[THINK]", "[/THINK]"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
)
# The start marker at the end of a prompt, such as `<think>` or `<|open|>think<|sep|>`.
_TRAILING_START = re.compile(
    r"[<\[][^<\[]*(?:think|thought|reason|analysis)[^<\[]*(?:<[^<]*>\s*)?\Z", re.IGNORECASE
)


class RenderChat(Protocol):
    def __call__(
        self, chat: Sequence[Any], thinking: bool, add_generation_prompt: bool = True
    ) -> str: ...


@dataclass(frozen=True)
class ReasoningMarkers:
    start: str
    end: str
    padded_end: str  # `end` with the whitespace that the template puts around it
    # What the template renders between the prompt and a reply that has no reasoning:
    empty_block: str = ""  # with thinking off
    answer_header: str = ""  # with thinking on, such as the header of gpt-oss's final channel

    def is_block_open(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.start)

    def close_block(self, prompt: str) -> str:
        """Return `prompt`, extended so that the next token belongs to the answer."""
        return prompt + (self.padded_end if self.is_block_open(prompt) else self.empty_block)

    def restore_markers(self, prompt: str, reply: str, escape: Callable[[str], str]) -> str:
        """Return the text that follows `prompt` for a stored `reply`.

        Only the tags of a leading block become markers. All other text is passed through `escape`.
        """
        indent, start, rest = reply.partition(THINK_START)
        if not start or indent.strip():
            header = self.padded_end if self.is_block_open(prompt) else self.answer_header
            is_in_answer = prompt.rstrip().endswith(header.strip())
            return ("" if is_in_answer else header) + escape(reply)
        reasoning, end, answer = rest.partition(THINK_END)
        start = "" if self.is_block_open(prompt) else indent + self.start
        return start + escape(reasoning) + (end and self.end) + escape(answer)


def derive_markers(render_chat: RenderChat, tokenizer: Tokenizer) -> ReasoningMarkers | None:
    """Return None if neither the template nor the special tokens have reasoning markers."""
    if not (marker_pair := _probe_markers(render_chat) or _find_known_markers(tokenizer)):
        return None
    start, padded_end = marker_pair
    header = _probe_header(render_chat, thinking=True)
    is_block_open = render_chat([PROBE_QUESTION], True).rstrip().endswith(start)
    return ReasoningMarkers(
        start,
        padded_end.strip(),
        padded_end,
        empty_block=_probe_header(render_chat, thinking=False),
        answer_header=header if padded_end.endswith(header) and not is_block_open else "",
    )


def _probe_markers(render_chat: RenderChat) -> tuple[str, str] | None:
    prompt = render_chat([PROBE_QUESTION], True)
    for message in _REASONING_MESSAGES:
        with suppress(InputError):
            chat = render_chat([PROBE_QUESTION, {"role": "assistant", **message}], True, False)
            before, _, after = chat.partition(_PROBE_REASONING)
            end, answer, _ = after.partition(PROBE_ANSWER)
            # A template without support for content parts prints them as repr or JSON.
            if not answer or not end.strip() or re.search("type['\"]:", end):
                continue
            if before.startswith(prompt) and (start := before.removeprefix(prompt).strip()):
                return start, end
            if tag := _TRAILING_START.search(before):
                return tag[0].strip(), end
    return None


def _find_known_markers(tokenizer: Tokenizer) -> tuple[str, str] | None:
    for source in (tokenizer.chat_template or "", " ".join(tokenizer.special_texts)):
        for start, end in _KNOWN_MARKERS:
            if end in source:
                return start, f"\n{end}\n\n"
    return None


def _probe_header(render_chat: RenderChat, thinking: bool) -> str:
    with suppress(InputError):
        prompt = render_chat([PROBE_QUESTION], thinking)
        message = {"role": "assistant", "content": PROBE_ANSWER}
        before, answer, _ = render_chat([PROBE_QUESTION, message], thinking, False).partition(
            PROBE_ANSWER
        )
        if answer and before.startswith(prompt) and before.removeprefix(prompt).strip():
            return before.removeprefix(prompt)
    return ""


class MarkerTranslator:
    """Decodes one reply, with the model's markers replaced by THINK_START and THINK_END."""

    def __init__(
        self, markers: ReasoningMarkers, tokenizer: Tokenizer, is_block_open: bool
    ) -> None:
        """If `is_block_open`, the prompt ends with the start marker: the reply is in a block."""
        self._tokenizer = tokenizer
        self._stream_decoder = tokenizer.create_stream_decoder()
        self._tags = {markers.start: THINK_START, markers.end: THINK_END}
        if header := markers.answer_header.strip():
            self._tags.setdefault(header, "")
        self._marker_pattern = re.compile("|".join(map(re.escape, self._tags)))
        self._first_character_pattern = re.compile(
            "|".join(re.escape(marker[0]) for marker in self._tags)
        )
        # The stream decoder omits control tokens, and a marker may consist of them.
        self._marker_texts = {
            token: tokenizer.decode_token(token)
            for marker in self._tags
            for token in tokenizer.encode(marker)
        }
        self._eos_token_ids = frozenset(tokenizer.eos_token_ids)
        self._buffer = markers.start if is_block_open else ""

    def decode_token(self, token: int) -> str:
        """Return the text of `token`, buffering any suffix that may be the start of a marker."""
        piece = self._stream_decoder(token) or self._marker_texts.get(token, "")
        text = self._buffer + ("" if token in self._eos_token_ids else piece)
        if not self._first_character_pattern.search(text):
            return text
        *parts, tail = self._marker_pattern.split(text)
        tags = [self._tags[marker] for marker in self._marker_pattern.findall(text)]
        starts = (match.start() for match in self._first_character_pattern.finditer(tail))
        index = next((i for i in starts if self._is_marker_prefix(tail[i:])), len(tail))
        self._buffer = tail[index:]
        return "".join(part + tag for part, tag in zip(parts, tags, strict=True)) + tail[:index]

    def flush_buffer(self) -> str:
        """Return the remaining buffer, unless it starts with a marker's special token."""
        text, self._buffer = self._buffer, ""
        return "" if text.startswith(tuple(self._tokenizer.special_texts)) else text

    def _is_marker_prefix(self, text: str) -> bool:
        return any(marker.startswith(text) for marker in self._tags)
