import platform
import subprocess
import sys

from arena.engines.llama import devices
from arena.system import extras


def test_generic_build_and_missing_extra_have_hints(arena, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(devices, "get_build_features", lambda: ["SSE3", "AVX2"])
    assert "slower" not in arena("doctor").out

    monkeypatch.setattr(devices, "get_build_features", lambda: ["SSE3"])
    monkeypatch.setitem(extras.EXTRAS, "plots", ("no_such_package",))
    output = arena("doctor").out
    assert "Without AVX2" in output
    assert extras.get_install_hint("plots") in output


def test_missing_llama_cpp_is_a_diagnostic():
    code = "import sys; sys.modules['llama_cpp'] = None; import arena.cli.main as m; m.main()"
    process = subprocess.run([sys.executable, "-c", code, "doctor"], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert "llama-cpp-python cannot be loaded" in process.stdout
    assert "Install it with" in process.stdout and "memory" in process.stdout
