"""Encoding of messages as token ids with the model's chat template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from arena.engines.batching.reasoning import (
    PROBE_ANSWER,
    PROBE_QUESTION,
    MarkerTranslator,
    derive_markers,
)
from arena.engines.batching.tokenizer import Tokenizer
from arena.schema.engine import Message, get_thinking_template_variables
from arena.system.errors import InputError
from arena.system.text import THINK_START

# A Unicode noncharacter. The prompt is split at it, and each part is tokenized separately.
_TOKEN_BOUNDARY = "\ufdd0"
# The date that `strftime_now` formats. The current date would change a seeded prompt every day.
TEMPLATE_DATE = datetime(2026, 1, 1)
_GENERATION_TAG = re.compile(r"({%[-+]?\s*)(end)?generation(?=\s*[-+]?%})")
_PROBE_MESSAGE = Message(role="user", content=PROBE_QUESTION["content"])


@dataclass(frozen=True)
class EncodedPrompt:
    tokens: list[int]
    translator: MarkerTranslator | None  # None if the model has no reasoning markers


class ChatTemplate:
    def __init__(self, model_name: str, tokenizer: Tokenizer) -> None:
        self._model_name = model_name
        self.tokenizer = tokenizer
        if not (source := tokenizer.chat_template):
            raise InputError(
                f"{self._model_name} has no chat template.",
                "Use the Instruct version of the model.",
            )
        # A template is untrusted code, so it runs in a sandbox.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            # `generation` tags mark the reply for training and are not Jinja syntax. Replacing them
            # with an `if` block preserves the whitespace trimming.
            text = _GENERATION_TAG.sub(
                lambda tag: tag[1] + ("endif" if tag[2] else "if true"), source
            )
            self._template = sandbox.from_string(text)
        except TemplateError as error:
            raise self._create_template_error(error) from error
        special_pattern = "|".join(map(re.escape, tokenizer.special_texts)) or "(?!)"
        self._special_start = re.compile(f"(?={special_pattern})(.)", re.DOTALL)
        # As in transformers: undefined variables would pass a template's `is not none` test.
        self._unused_variables = {"tools": None, "documents": None}
        try:
            self._render_chat([PROBE_QUESTION])
        except InputError:  # a tool-use template iterates over `tools`, which Undefined allows
            self._unused_variables = {}
        self._supports_system_role = self._probe_system_role()
        self._markers = derive_markers(self._render_chat, tokenizer)
        self._system_disables_thinking = (
            self._supports_system_role and self._probe_system_override()
        )

    def encode(
        self, messages: Sequence[Message], assistant_prefix: str = "", thinking: bool | None = False
    ) -> list[int]:
        """Return the prompt tokens for the next reply. Special tokens in a message are escaped."""
        return self.encode_prompt(messages, assistant_prefix, thinking).tokens

    def encode_prompt(
        self, messages: Sequence[Message], assistant_prefix: str, thinking: bool | None
    ) -> EncodedPrompt:
        """Encode a `Request`'s fields. `assistant_prefix` never changes the preceding text."""
        prompt = self._render_prompt(self._prepare_messages(messages, thinking), thinking)
        continuation = self._restore_reply(prompt, assistant_prefix) if assistant_prefix else ""
        if self._markers and prompt.endswith("\n") and assistant_prefix.startswith("\n"):
            # Otherwise the newlines would merge and change the prompt's last token.
            prompt += _TOKEN_BOUNDARY
        tokens = self._tokenize_text(prompt + continuation)
        if self.tokenizer.add_bos_token and tokens[:1] != [self.tokenizer.bos_token_id]:
            tokens.insert(0, self.tokenizer.bos_token_id)
        if not self._markers:
            return EncodedPrompt(tokens, None)
        is_block_open = not assistant_prefix and self._markers.is_block_open(prompt)
        return EncodedPrompt(tokens, MarkerTranslator(self._markers, self.tokenizer, is_block_open))

    def encode_reply(self, messages: Sequence[Message], thinking: bool = False) -> list[int]:
        """Return the tokens of the last message that follow its prompt, including the EOS token."""
        *history, reply = self._prepare_messages(messages, thinking)
        prompt = self._render_prompt(history, thinking)
        full_text = self._render_chat([*history, reply], thinking, add_generation_prompt=False)
        if not self._markers and not full_text.startswith(prompt):
            # Mistral's templates put the system message into a user message only if that is the
            # last message. The reply has the same format after a chat without a system message.
            prompt = self._render_prompt([_PROBE_MESSAGE], thinking)
            full_text = self._render_chat(
                [_PROBE_MESSAGE, reply], thinking, add_generation_prompt=False
            )
        content = messages[-1]["content"]
        if full_text.startswith(prompt) and not (self._markers and THINK_START in content):
            return self._tokenize_text(full_text.removeprefix(prompt).rstrip())
        # Reasoning templates drop or reformat the block of a finished message, so only the
        # terminator is taken from that rendering.
        probe = Message(role="assistant", content=PROBE_ANSWER)
        probe_text = self._render_chat([*history, probe], thinking, add_generation_prompt=False)
        _, separator, terminator = probe_text.rpartition(PROBE_ANSWER)
        if not (self._markers and separator):
            raise InputError(
                f"The chat template of {self._model_name} rewrites the prompt before a reply."
            )
        for text in filter(None, map(self.tokenizer.decode_token, self.tokenizer.eos_token_ids)):
            terminator = "".join(terminator.partition(text)[:2])
        return self._tokenize_text((self._restore_reply(prompt, content) + terminator).rstrip())

    def _render_prompt(self, chat: Sequence[Message], thinking: bool | None) -> str:
        prompt = self._render_chat(chat, thinking)
        return self._markers.close_block(prompt) if self._markers and thinking is False else prompt

    def _restore_reply(self, prompt: str, reply: str) -> str:
        if not self._markers:
            return self._escape_special_tokens(reply)
        return self._markers.restore_markers(prompt, reply, self._escape_special_tokens)

    def _prepare_messages(
        self, messages: Sequence[Message], thinking: bool | None
    ) -> list[Message]:
        chat = [
            Message(role=m["role"], content=self._escape_special_tokens(m["content"]))
            for m in messages
        ]
        use_system_role = self._supports_system_role and not (
            thinking and self._system_disables_thinking
        )
        if not use_system_role and chat[0]["role"] == "system":
            system = chat.pop(0)
            chat[0]["content"] = f"{system['content']}\n\n{chat[0]['content']}"
        return chat

    def _tokenize_text(self, text: str) -> list[int]:
        return [
            token for piece in text.split(_TOKEN_BOUNDARY) for token in self.tokenizer.encode(piece)
        ]

    def _escape_special_tokens(self, text: str) -> str:
        return self._special_start.sub(rf"\1{_TOKEN_BOUNDARY}", text.replace(_TOKEN_BOUNDARY, ""))

    def _probe_system_role(self) -> bool:
        """Return False if the template rejects a system message or silently drops it."""
        chat = [
            Message(role="system", content=_TOKEN_BOUNDARY),
            Message(role="user", content="Hello"),
        ]
        self._render_chat(chat[1:])  # an error here propagates: the template is unusable
        try:
            return _TOKEN_BOUNDARY in self._render_chat(chat)
        except InputError:
            return False

    def _probe_system_override(self) -> bool:
        """Return whether a system message replaces the template's instruction to think.

        SmolLM3, Granite 3.3 and Ministral have that instruction in their default system message.
        Without it SmolLM3 emits an empty block, even with `enable_thinking=True`.
        """
        chat = [{"role": "system", "content": "ProbeSystem"}, PROBE_QUESTION]
        if not self._markers or self._markers.start in self._render_chat(chat, True):
            return False
        return self._markers.start in self._render_chat(chat[1:], True)

    def _render_chat(
        self, chat: Sequence[Any], thinking: bool | None = False, add_generation_prompt: bool = True
    ) -> str:
        thinking_variables = (
            {"enable_thinking": True}
            if thinking is None
            else get_thinking_template_variables(thinking)
        )
        try:
            return self._template.render(
                messages=chat,
                add_generation_prompt=add_generation_prompt,
                bos_token=self.tokenizer.decode_token(self.tokenizer.bos_token_id),
                eos_token=self.tokenizer.decode_token(self.tokenizer.eos_token_id),
                raise_exception=_raise_template_error,
                strftime_now=TEMPLATE_DATE.strftime,
                **thinking_variables,
                **self._unused_variables,
            )
        except Exception as error:  # a template can raise any exception type
            raise self._create_template_error(error) from error

    def _create_template_error(self, error: Exception) -> InputError:
        return InputError(f"The chat template of {self._model_name} failed: {error}")


def _raise_template_error(message: str) -> NoReturn:
    raise TemplateError(message)
