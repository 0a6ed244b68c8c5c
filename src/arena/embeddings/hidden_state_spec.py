"""The specification and cache location of one model's hidden states."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from arena.embeddings.geometry import HiddenStates
from arena.schema.agent import Agent
from arena.schema.engine import Message
from arena.system.hashing import hash_json
from arena.system.paths import get_data_directory

Chats = list[tuple[Message, ...]]


@dataclass(frozen=True)
class HiddenStateSpec:
    """One model's hidden states for all questions, with or without its persona prompt."""

    agent: Agent
    has_persona_prompt: bool
    checkpoint: Path
    adapter_scales: dict[Path, float]  # by PEFT directory
    chats: Chats
    weights_hash: str  # of the checkpoint and the scaled adapters

    @property
    def cache_path(self) -> Path:
        return get_cache_path([self.weights_hash, self.chats], ".npy")

    def load_states(self) -> HiddenStates:
        """Memory-map a question × layer × dimension array, from embeddings to final norm."""
        return np.load(self.cache_path, mmap_mode="r")  # type: ignore[no-any-return]


def get_cache_path(key: object, suffix: str) -> Path:
    """`key` is any JSON-serializable value."""
    return get_data_directory() / "cache" / "states" / f"{hash_json(key)[:24]}{suffix}"
