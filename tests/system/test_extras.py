import shlex
import subprocess
import sys

import pytest

from arena.engines.llama.devices import get_rebuild_command
from arena.system import extras


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    """An environment without pip, in a directory whose name needs quoting."""
    prefix = tmp_path / "a clone" / ".venv"
    (prefix / "bin").mkdir(parents=True)
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(sys, "executable", str(prefix / "bin" / "python"))
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    return prefix


def parse_hint(extra):
    return shlex.split(extras.get_install_hint(extra).removeprefix("Install it with: "))


def test_pip_hint_lists_requirements_instead_of_project(prefix, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name == "pip")
    *command, requirement = parse_hint("plots")
    assert command == [sys.executable, "-m", "pip", "install"]
    assert requirement.startswith("matplotlib")


def test_hint_uses_uv_from_environment_without_pip(prefix):
    uv_path = prefix / "bin" / "uv"
    uv_path.write_text('#!/bin/sh\nprintf "%s\\n" "$CMAKE_ARGS" "$@"')
    uv_path.chmod(0o755)
    assert parse_hint("train")[:5] == [str(uv_path), "pip", "install", "--python", sys.executable]
    output = subprocess.check_output(get_rebuild_command(for_gpu=True), shell=True, text=True)
    cmake_args, *arguments = output.splitlines()
    assert cmake_args in ("-DGGML_CUDA=ON", "-DGGML_METAL=ON")
    assert arguments[-1].startswith("llama-cpp-python==")


def test_hints_use_make_in_environment_created_by_make(prefix):
    (prefix / "llama-cpp-python").mkdir()
    (prefix / "llama-cpp-python" / "state.json").touch()
    assert parse_hint("train") == ["make", "-C", str(prefix.parent), "install", "EXTRAS=train"]
    assert shlex.split(get_rebuild_command()) == ["make", "-C", str(prefix.parent), "rebuild"]


def test_hint_reports_extra_without_build_for_python_version(monkeypatch):
    requirements = ["ray; python_version < '3' and extra == 'ray'"]
    monkeypatch.setattr("importlib.metadata.requires", lambda name: requirements)
    assert "no build for Python" in extras.get_install_hint("ray")
