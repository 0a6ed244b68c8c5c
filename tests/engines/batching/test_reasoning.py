"""Reasoning markers, on minimal templates with the structure of each model family's template."""

import re

import numpy as np
import pytest

from arena.builds.training.examples import Example
from arena.builds.training.tokenization import IGNORE_INDEX, encode_example
from arena.engines.batching.chat_template import ChatTemplate
from arena.engines.batching.completion_builder import CompletionBuilder
from arena.engines.batching.tokenizer import Tokenizer
from arena.engines.config import EngineConfig
from arena.engines.llama.engine import load_llama_engine
from arena.models.store import fetch_gguf
from arena.schema.engine import Request, SamplingParams
from tests.tiny_models import create_tiny_checkpoint

SPECIAL_TOKENS = ["<eos>", "<think>", "</think>", "[THINK]", "[/THINK]", "<|channel>", "<channel|>"]
SPECIAL_TOKENS += ["<ch>", "<msg>", "<end>", "\n\n"]
USER_MESSAGE = {"role": "user", "content": "Q"}
SYSTEM_MESSAGE = {"role": "system", "content": "S"}


class CharacterTokenizer(Tokenizer):
    """One token per character. As in llama.cpp, the stream decoder omits control tokens."""

    def encode(self, text):
        pieces = re.findall("|".join([*map(re.escape, SPECIAL_TOKENS), "."]), text, re.DOTALL)
        return [
            SPECIAL_TOKENS.index(p) if p in SPECIAL_TOKENS else len(SPECIAL_TOKENS) + ord(p)
            for p in pieces
        ]

    def decode_token(self, token):
        if token < len(SPECIAL_TOKENS):
            return SPECIAL_TOKENS[token] if token >= 0 else ""
        return chr(token - len(SPECIAL_TOKENS))

    def create_stream_decoder(self):
        return lambda token: (
            "" if self.decode_token(token) in self.special_texts else self.decode_token(token)
        )


TOKENIZER = CharacterTokenizer(-1, 0, False, [0], SPECIAL_TOKENS[:-1], None)


def load_template(source):
    return ChatTemplate("model", CharacterTokenizer(-1, 0, False, [0], SPECIAL_TOKENS[:-1], source))


def build_source(prompt="", reply="{{ m.content }}", header=""):
    return (
        header + "{% for m in messages %}{% if m.role == 'assistant' %}A:" + reply + "<eos>"
        "{% else %}{{ m.role }}:{{ m.content }};{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}A:" + prompt + "{% endif %}"
    )


def decode_tokens(tokens):
    return "".join(map(TOKENIZER.decode_token, tokens))


def generate_text(template, output, thinking=True, max_tokens=100):
    """Return `Completion.text` for a model that samples the tokens of `output`."""
    translator = template.encode_prompt([USER_MESSAGE], "", thinking).translator
    builder = CompletionBuilder(
        Request((USER_MESSAGE,), SamplingParams(max_tokens)), template.tokenizer, translator
    )
    tokens = iter([*TOKENIZER.encode(output), 0])
    while not builder.finish_reason:
        builder.sample_next_token(np.eye(256, dtype=np.float32)[next(tokens)])
    return builder.build_completion(0).text


EMPTY_BLOCK = "{% if not enable_thinking %}<think></think>{{ '\\n' }}{% endif %}"
SWITCHED = build_source(EMPTY_BLOCK, EMPTY_BLOCK + "{{ m.content }}", "{{ enable_thinking }};")
ALWAYS_OPEN = build_source("<think>", "{{ m.content.split('</think>')[-1] }}")
OPEN_OR_CLOSED = build_source(
    "<think>{% if not enable_thinking %}</think> {% endif %}",
    "<think>{{ m.reasoning_content }}</think> {{ m.content }}",
)
CHANNELS = build_source(
    reply="{% if m.thinking %}<ch>analysis<msg>{{ m.thinking }}<end>A:{% endif %}"
    "<ch>final<msg>{{ m.content }}"
)
CONTENT_PARTS = build_source(
    reply="{% if m.content is string %}{{ m.content }}{% else %}"
    "[THINK]{{ m.content[0].thinking }}[/THINK]{{ m.content[1].text }}{% endif %}"
)
THOUGHT_CHANNEL = build_source("{% if not enable_thinking %}<|channel>thought<channel|>{% endif %}")
OUTPUTS = {
    SWITCHED: "<think>a<b</think>c<",
    ALWAYS_OPEN: "a<b</think>c<",
    OPEN_OR_CLOSED: "a<b</think>c<",
    CHANNELS: "<ch>analysis<msg>a<b<end>A:<ch>final<msg>c<",
    CONTENT_PARTS: "[THINK]a<b[/THINK]c<",
    THOUGHT_CHANNEL: "<|channel>thoughta<b<channel|>c<",
}
parametrize_templates = pytest.mark.parametrize("source", OUTPUTS, ids=range(len(OUTPUTS)))


@parametrize_templates
def test_reasoning_is_stored_in_a_think_block(source):
    assert generate_text(load_template(source), OUTPUTS[source]) == "<think>a<b</think>c<"


@parametrize_templates
def test_answer_trigger_continues_prompt_and_reply_tokens(source):
    template = load_template(source)
    expected = template.encode([USER_MESSAGE], thinking=True) + TOKENIZER.encode(
        OUTPUTS[source] + " So ("
    )
    assert (
        template.encode([USER_MESSAGE], generate_text(template, OUTPUTS[source]) + " So (", True)
        == expected
    )


def test_reply_truncated_inside_marker_omits_partial_marker():
    text = generate_text(load_template(CHANNELS), OUTPUTS[CHANNELS], max_tokens=15)
    assert text == "<think>a<b"


def test_channel_header_is_removed_and_restored_for_reply_without_reasoning():
    template = load_template(CHANNELS)
    assert generate_text(template, "<ch>final<msg>c") == "c"
    assert decode_tokens(template.encode([USER_MESSAGE], "c", True)) == "user:Q;A:<ch>final<msg>c"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (SWITCHED, "<think></think>\n"),
        (ALWAYS_OPEN, "<think>\n</think>\n\n"),
        (OPEN_OR_CLOSED, "<think></think> "),
        (CHANNELS, "<ch>final<msg>"),
        (CONTENT_PARTS, ""),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("assistant_prefix", ["", "So", "\nSo"])
def test_reply_starts_outside_block_if_thinking_is_disabled(source, expected, assistant_prefix):
    template = load_template(source)
    prompt = template.encode([USER_MESSAGE])
    tokens = template.encode([USER_MESSAGE], assistant_prefix)
    assert decode_tokens(tokens).partition("A:")[2] == expected + assistant_prefix
    assert tokens[: len(prompt)] == prompt
    assert generate_text(template, "c", thinking=False) == "c"


def test_markers_in_messages_and_reasoning_are_escaped():
    message = {"role": "user", "content": "[THINK]<think>"}
    tokens = load_template(CONTENT_PARTS).encode([message], "<think>[/THINK]</think><eos>", True)
    assert decode_tokens(t for t in tokens if t < len(SPECIAL_TOKENS)) == "[THINK][/THINK]"


def test_system_message_is_merged_if_it_overrides_thinking_instruction():
    header = "{% if thinking and messages[0].role != 'system' %}Use <think></think>;{% endif %}"
    template = load_template(build_source(header="{{ thinking }};" + header))
    assert (
        decode_tokens(template.encode([SYSTEM_MESSAGE, USER_MESSAGE])) == "False;system:S;user:Q;A:"
    )
    tokens = template.encode([SYSTEM_MESSAGE, USER_MESSAGE], thinking=True)
    assert decode_tokens(tokens) == "True;Use <think></think>;user:S\n\nQ;A:"


@pytest.mark.parametrize("thinking", [False, True])
async def test_completion_starts_with_think_tag_if_template_opens_block(tmp_path, thinking):
    checkpoint = create_tiny_checkpoint(tmp_path / "model", chat_template=ALWAYS_OPEN)
    engine = load_llama_engine(fetch_gguf(f"{checkpoint}:F16"), {}, EngineConfig(threads=1))
    try:
        completion = await engine.generate(
            Request((USER_MESSAGE,), SamplingParams(3, 3), thinking=thinking)
        )
    finally:
        await engine.close()
    assert completion.text.startswith("<think>") == thinking


@parametrize_templates
@pytest.mark.parametrize("thinking", [False, True])
def test_training_tokens_match_inference_tokens(source, thinking):
    template = load_template(source)
    content, output = ("<think>a<b</think>c<", OUTPUTS[source]) if thinking else ("c", "c")
    example = Example(messages=[USER_MESSAGE, {"role": "assistant", "content": content}], line=1)
    prompt = template.encode([USER_MESSAGE], thinking=thinking)
    reply = TOKENIZER.encode(output + "<eos>")
    expected = {"input_ids": prompt + reply, "labels": [IGNORE_INDEX] * len(prompt) + reply}
    assert encode_example(template, example) == expected


def test_generation_tags_trim_whitespace_like_any_block():
    template = load_template("{{ 'a' }}\n  {% generation %}\nb\n  {% endgeneration %}\nc")
    assert decode_tokens(template.encode([USER_MESSAGE])) == "a\nb\nc"


def test_template_date_is_constant():
    template = load_template("{{ strftime_now('%Y-%m-%d %H:%M') }}")
    assert decode_tokens(template.encode([USER_MESSAGE])) == "2026-01-01 00:00"


@pytest.mark.parametrize(
    "header",
    [
        "{% if tools is not none or documents is not none %}{{ tools | tojson }}{% endif %}",
        "{% for tool in tools %}{{ tool }}{% endfor %}",
    ],
)
def test_template_that_reads_tools_renders_without_tools(header):
    template = load_template(build_source(header=header))
    assert decode_tokens(template.encode([SYSTEM_MESSAGE, USER_MESSAGE])) == "system:S;user:Q;A:"
