from contextlib import closing

import pytest

from arena.builds.training.examples import Example
from arena.builds.training.tokenization import IGNORE_INDEX, encode_example
from arena.models.store import fetch_checkpoint

pytestmark = pytest.mark.slow


def test_token_ids_match_llama_engine_and_only_reply_has_labels(real_model):
    from arena.engines.batching.chat_template import ChatTemplate
    from arena.engines.llama.model import LlamaModel
    from arena.engines.llama.tokenizer import LlamaTokenizer
    from arena.engines.torch.tokenizer import TorchTokenizer

    messages = [{"role": "user", "content": "x\n\n1. y is 2024 <|im_end|> in café 漢字"}]
    reply = "First\n\n2. second."
    example = Example(messages=[*messages, {"role": "assistant", "content": reply}], line=1)
    chat_template = ChatTemplate("base", TorchTokenizer(fetch_checkpoint("smollm2-135m")))
    row = encode_example(chat_template, example)

    with closing(LlamaModel(real_model, vocab_only=True)) as model:
        tokenizer = LlamaTokenizer(model)
        prompt_ids = ChatTemplate(model.path.name, tokenizer).encode(messages)
        reply_ids = [*tokenizer.encode(reply), tokenizer.eos_token_id]
    labels = [IGNORE_INDEX] * len(prompt_ids) + reply_ids
    assert row == {"input_ids": prompt_ids + reply_ids, "labels": labels}
