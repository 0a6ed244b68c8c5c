from importlib import import_module
from pathlib import Path

import pytest

BENCHMARK_DIRECTORY = Path(__file__).parents[2] / "benchmarks"
SCRIPT_NAMES = sorted(path.stem for path in BENCHMARK_DIRECTORY.glob("*.py"))


@pytest.mark.parametrize("script_name", SCRIPT_NAMES)
def test_script_imports_and_defines_main(script_name, monkeypatch):
    # `python benchmarks/NAME.py` puts this directory on sys.path.
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    assert callable(import_module(f"benchmarks.{script_name}").main)
