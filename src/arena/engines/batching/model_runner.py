"""The interface that an inference library implements for `BatchingEngine`."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from arena.engines.batching.scheduler import KvCache, ScheduledChunk

Logits = NDArray[np.float32]


class ModelRunner(KvCache, Protocol):
    can_rewind: bool  # whether the KV cache can be truncated to a prefix
    supports_mixed_adapters: bool  # whether one step can mix different adapter scales

    def run_step(self, chunks: Sequence[ScheduledChunk]) -> list[Logits] | None:
        """Run one forward pass and return the logits of each chunk's output tokens, in order.

        The arrays are valid until the next step. Return None if the step was aborted and must be
        scheduled again.
        """

    def set_abort(self, abort: bool) -> None:
        """Set the abort flag. Safe to call while another thread is in `run_step`."""

    def close(self) -> None: ...
