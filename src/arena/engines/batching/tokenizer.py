"""The tokenizer interface of `BatchingEngine`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Tokenizer(ABC):
    bos_token_id: int  # -1 if undefined, as for `eos_token_id`
    eos_token_id: int
    add_bos_token: bool
    eos_token_ids: list[int]  # all tokens that end a reply
    special_texts: list[str]
    chat_template: str | None
    _label_token_ids: dict[str, list[int]] = field(default_factory=dict, init=False)

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """Tokenize `text`, parsing special tokens. `ChatTemplate` escapes them in user input."""

    @abstractmethod
    def decode_token(self, token: int) -> str:
        """Return the text of `token` in isolation, including for a special token."""

    @abstractmethod
    def create_stream_decoder(self) -> Callable[[int], str]:
        """Return a stateful function from each token to the text that it appends.

        One character can span several tokens.
        """

    def get_label_token_ids(self, label: str) -> list[int]:
        """Return the tokens for an answer `label`: `B`, ` B` and, in some tokenizers, `(B`."""
        if label not in self._label_token_ids:
            candidates = {self.encode(prefix + label)[-1] for prefix in ("", " ", "(", "\n")}
            self._label_token_ids[label] = [
                token for token in candidates if self.decode_token(token).strip(" (") == label
            ]
        return self._label_token_ids[label]
