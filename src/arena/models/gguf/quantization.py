"""llama.cpp's quantizer. It runs in a child process, because the call cannot be interrupted."""

import logging
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from arena.system.errors import ArenaError, InputError, suggest_name

# The quantization types that need no importance matrix, with their approximate bits per weight.
BITS_PER_WEIGHT = {
    "F32": 32, "F16": 16, "BF16": 16, "Q8_0": 8.5, "Q6_K": 6.6,
    "Q5_K_M": 5.8, "Q5_K_S": 5.6, "Q5_1": 6.1, "Q5_0": 5.6,
    "Q4_K_M": 5.0, "Q4_K_S": 4.7, "Q4_1": 5.2, "Q4_0": 4.7, "IQ4_NL": 4.7, "IQ4_XS": 4.5,
    "Q3_K_L": 4.4, "Q3_K_M": 4.1, "Q3_K_S": 3.7, "Q2_K": 3.2,
}  # fmt: skip

_QUANTIZE_FUNCTION = f"{__name__}:_call_quantizer"
# llama.cpp logs a line that starts with `[index/count]` for each tensor.
_TENSOR_COUNTER_PATTERN = r"\[ *(\d+)/ *(\d+)\]"
_OOM_KILL_EXIT_CODE = -9  # the kernel's out-of-memory killer sends SIGKILL


def validate_quant(quant: str) -> None:
    if quant not in BITS_PER_WEIGHT:
        raise InputError(
            f"There is no quantization '{quant}'.", suggest_name(quant, BITS_PER_WEIGHT)
        )


def estimate_gguf_bytes(parameter_count: int, quant: str) -> int:
    return int(parameter_count * BITS_PER_WEIGHT[quant] / 8)


def quantize(source: Path, target: Path, quant: str, on_fraction: Callable[[float], None]) -> None:
    """Quantize the GGUF file `source` to `target`. An exception from `on_fraction` cancels it."""
    from arena.system.subprocesses import ChildProcess, build_call_command

    def parse_progress(line: str) -> None:
        if match := re.match(_TENSOR_COUNTER_PATTERN, line):
            on_fraction(int(match[1]) / int(match[2]))

    on_fraction(0)
    job = {"source": str(source), "target": str(target), "quant": quant}
    with ChildProcess(build_call_command(_QUANTIZE_FUNCTION, job), on_log=parse_progress) as child:
        child.wait()
    if child.exit_code == _OOM_KILL_EXIT_CODE or "bad_alloc" in child.last_log_line:
        raise ArenaError(
            f"Quantizing to {quant} ran out of memory.",
            "Close other programs and try again. The download is kept.",
        )
    child.get_result(f"Quantizing to {quant}")


def _call_quantizer(job: dict[str, str], emit: object) -> None:
    import llama_cpp

    from arena.models import llama_runtime

    logging.basicConfig(level=logging.DEBUG, format="%(message)s")
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{job['quant']}")
    source, target = os.fsencode(job["source"]), os.fsencode(job["target"])
    if llama_cpp.llama_model_quantize(source, target, params):
        sys.exit(llama_runtime.get_last_error())
