import ast
import subprocess
import sys
from pathlib import Path

import pytest

import arena


def list_modules_after(statement):
    script = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_import_loads_no_other_module():
    new_modules = list_modules_after("import arena; dir(arena)") - list_modules_after("import os")
    assert {name for name in new_modules if not name.startswith("importlib")} == {"arena"}


def test_load_report_imports_no_engine():
    modules = list_modules_after("from arena import load_report")
    assert not modules & {"arena.engines", "llama_cpp", "torch", "textual", "typer"}


def test_type_checkers_and_dir_see_the_same_objects():
    modules_by_name = {
        alias.name: node.module
        for node in ast.walk(ast.parse(Path(arena.__file__).read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("arena.")
        for alias in node.names
    }
    assert {name: getattr(arena, name).__module__ for name in arena.__all__} == modules_by_name
    assert {name for name in dir(arena) if not name.startswith("__")} == set(arena.__all__)


def test_unknown_attribute_raises_attribute_error():
    with pytest.raises(AttributeError, match="run_bench"):
        _ = arena.run_bench
