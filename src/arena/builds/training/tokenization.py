"""Tokenizing training chats to the same token ids that llama.cpp uses at inference."""

from arena.builds.training.examples import Example
from arena.engines.batching.chat_template import ChatTemplate
from arena.schema.engine import Message
from arena.system.text import THINK_START

IGNORE_INDEX = -100  # the label of a token that is excluded from the loss

EncodedExample = dict[str, list[int]]  # `input_ids` and `labels`


def encode_example(chat_template: ChatTemplate, example: Example) -> EncodedExample:
    """Encode `example`, with labels only for the last reply and its end token.

    Thinking is enabled only if the reply starts with a `<think>` block.
    """
    messages = [Message(role=message.role, content=message.content) for message in example.messages]
    has_thinking = messages[-1]["content"].lstrip().startswith(THINK_START)
    prompt_ids = chat_template.encode(messages[:-1], thinking=has_thinking)
    reply_ids = chat_template.encode_reply(messages, has_thinking)
    labels = [IGNORE_INDEX] * len(prompt_ids) + reply_ids
    return {"input_ids": prompt_ids + reply_ids, "labels": labels}
