"""The subset of the settings that engines read."""

from dataclasses import dataclass

from arena.schema.options import Device, EngineName

DEFAULT_CONTEXT_LENGTH = 4096


@dataclass(frozen=True)
class EngineConfig:
    engine: EngineName = "llama"  # applies to every model that is not on a server
    device: Device = "auto"
    threads: int | None = None  # None: one per physical core
    jobs: int | None = None  # concurrent requests per server; None: DEFAULT_MAX_REQUESTS
    timeout: float = 300  # seconds without data from a server
    ray_address: str | None = None
    thinking: bool = False
    # The following fields are read when a model is loaded, not when it is resolved.
    context_length: int = DEFAULT_CONTEXT_LENGTH  # tokens; capped at the model's trained length
    max_num_seqs: int = 1  # sequences that the KV cache holds at once
    max_reply_tokens: int = 128  # 0 for a workload that only reads label probabilities
    flash_attention: bool = False  # llama.cpp only; if False, the engine selects by workload
