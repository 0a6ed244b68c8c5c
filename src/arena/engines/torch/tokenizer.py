"""The tokenizer of a transformers checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers.decoders import DecodeStream
from transformers import PreTrainedTokenizerFast

from arena.engines.batching.tokenizer import Tokenizer
from arena.models.checkpoint import read_json
from arena.system.errors import InputError


class TorchTokenizer(Tokenizer):
    def __init__(self, checkpoint: Path) -> None:
        if not (checkpoint / "tokenizer.json").is_file():
            raise InputError(f"{checkpoint} has no tokenizer.json.")
        # AutoTokenizer would rebuild SmolLM2's pre-tokenizer without its digit-splitting rule.
        self.tokenizer = tokenizer = PreTrainedTokenizerFast.from_pretrained(checkpoint)
        self._backend = tokenizer.backend_tokenizer
        bos_token_id, eos_token_id = tokenizer.bos_token_id, tokenizer.eos_token_id
        eos_token_ids = {eos_token_id, *_read_eos_token_ids(checkpoint)} - {None}
        template = tokenizer.chat_template
        super().__init__(
            bos_token_id=-1 if bos_token_id is None else bos_token_id,
            eos_token_id=-1 if eos_token_id is None else eos_token_id,
            add_bos_token=tokenizer.encode("")[:1] == [bos_token_id],
            eos_token_ids=sorted(eos_token_ids),
            special_texts=[text for text in tokenizer.get_added_vocab() if text.strip()],
            chat_template=template.get("default") if isinstance(template, dict) else template,
        )

    def encode(self, text: str) -> list[int]:
        valid_text = text.encode(errors="replace").decode()  # lone surrogates would raise
        return list(self._backend.encode(valid_text, add_special_tokens=False).ids)

    def decode_token(self, token: int) -> str:
        return str(self._backend.decode([token], False)) if token >= 0 else ""

    def create_stream_decoder(self) -> Callable[[int], str]:
        # Some tokenizers strip the first token's leading space, so the stream starts with a dummy.
        stream: Any = DecodeStream(ids=self.encode("a"), skip_special_tokens=True)
        return lambda token: stream.step(self._backend, token) or ""


def _read_eos_token_ids(checkpoint: Path) -> list[int]:
    path = checkpoint / "generation_config.json"
    eos_token_ids = read_json(path).get("eos_token_id", []) if path.is_file() else []
    return eos_token_ids if isinstance(eos_token_ids, list) else [eos_token_ids]
