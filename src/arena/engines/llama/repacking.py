"""The choice between llama.cpp's two CPU layouts for K-quant weights.

Repacked weights decode faster. On x86, only weights that are not repacked reach the tiled kernels,
which prefill faster. docs/performance.md has the measurements.
"""

from collections.abc import Collection

import llama_cpp

_Q4_K_FILE_TYPES = (llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_S, llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M)
# With AVX-512 VNNI, the tiled kernels gain enough in prefill to pay for replies up to this length.
_MAX_TILED_REPLY_TOKENS = 128


def should_repack(file_type: int | None, features: Collection[str], max_reply_tokens: int) -> bool:
    """`file_type` is the GGUF's `general.file_type`, and `features` are those of the build."""
    # AMX has kernels of its own, which llama.cpp enables with the same switch as repacking.
    has_tiled_kernels = "AVX2" in features and "AMX_INT8" not in features
    if file_type not in _Q4_K_FILE_TYPES or not has_tiled_kernels:
        return True
    return max_reply_tokens > (_MAX_TILED_REPLY_TOKENS if "AVX512_VNNI" in features else 0)
