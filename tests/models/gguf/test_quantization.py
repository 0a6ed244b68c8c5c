import os
import signal
from pathlib import Path

import pytest

from arena.models.gguf import quantization
from arena.system.errors import ArenaError

FIRST_TENSOR_LINE = "[   1/   4] token_embd.weight"


def simulate_oom_kill(job, emit):
    print(FIRST_TENSOR_LINE)
    os.kill(os.getpid(), signal.SIGKILL)


def simulate_allocation_failure(job, emit):
    print(FIRST_TENSOR_LINE)
    raise SystemExit("llama_model_quantize: failed to quantize: std::bad_alloc")


@pytest.mark.parametrize("function", [simulate_oom_kill, simulate_allocation_failure])
def test_quantize_reports_out_of_memory(tmp_path, monkeypatch, function):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    function_name = f"{Path(__file__).stem}:{function.__name__}"
    monkeypatch.setattr(quantization, "_QUANTIZE_FUNCTION", function_name)
    fractions = []
    with pytest.raises(ArenaError, match="Quantizing to Q4_0 ran out of memory"):
        quantization.quantize(tmp_path / "in.gguf", tmp_path / "out.gguf", "Q4_0", fractions.append)
    assert fractions == [0, 0.25]


def test_quantize_reports_llama_cpp_error_for_invalid_source(tmp_path):
    (source := tmp_path / "in.gguf").write_bytes(bytes(64))
    with pytest.raises(ArenaError, match=r"Quantizing to Q4_0 failed: .*failed to quantize"):
        quantization.quantize(source, tmp_path / "out.gguf", "Q4_0", lambda fraction: None)
