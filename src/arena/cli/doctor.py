"""`arena doctor`: diagnostics of the machine and the installation, with a hint for each problem."""

from collections.abc import Iterator
from typing import NamedTuple


class Diagnostic(NamedTuple):
    topic: str
    status: str
    hint: str = ""


def print_diagnostics() -> None:
    """Check the device, the llama.cpp build, memory, disk, extras and models."""
    from arena.cli.output import stdout_console
    from arena.system.text import sanitize_text

    for topic, status, hint in (*_check_engine(), *_check_resources(), *_check_installation()):
        stdout_console.print(sanitize_text(f"{topic:<9}{status}"), soft_wrap=True)
        if hint:
            stdout_console.print(sanitize_text(f"{'':<9}{hint}"), style="yellow", soft_wrap=True)


def _check_engine() -> Iterator[Diagnostic]:
    import platform

    from arena.system.hardware import get_usable_core_count

    try:
        from arena.engines.llama import devices
    except (ImportError, OSError, RuntimeError) as error:  # the latter two: a shared library
        hint = f"Install it with: {_get_llama_install_command()}"
        yield Diagnostic("build", f"llama-cpp-python cannot be loaded: {error}", hint)
        return
    gpus = ", ".join(
        f"{gpu.name} ({gpu.free_bytes / 1e9:.1f} GB free)" for gpu in devices.find_gpus()
    )
    hint = "" if gpus else f"If you have a GPU: {devices.get_rebuild_command(for_gpu=True)}"
    yield Diagnostic("device", gpus or f"CPU, {get_usable_core_count()} threads", hint)
    features = devices.get_build_features()
    is_generic = platform.machine().lower() in ("x86_64", "amd64") and "AVX2" not in features
    command = devices.get_rebuild_command()
    hint = f"Without AVX2 it is several times slower. Build it for this CPU: {command}"
    yield Diagnostic("build", " ".join(features), hint if is_generic else "")


def _get_llama_install_command() -> str:
    from importlib.metadata import requires

    from arena.system.extras import get_install_command, get_make_command

    requirements = [
        requirement
        for requirement in requires("persona-arena") or ()
        if requirement.startswith("llama-cpp-python")
    ]
    return get_make_command("install") or get_install_command("--force-reinstall", *requirements)


def _check_resources() -> Iterator[Diagnostic]:
    import psutil

    from arena.system.hardware import get_free_disk_bytes
    from arena.system.paths import get_data_directory

    memory, directory = psutil.virtual_memory(), get_data_directory()
    yield Diagnostic("memory", f"{memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB free")
    yield Diagnostic("disk", f"{get_free_disk_bytes(directory) / 1e9:.1f} GB free at {directory}")


def _check_installation() -> Iterator[Diagnostic]:
    from importlib.util import find_spec

    from arena.models.store import list_stored_models
    from arena.system.extras import EXTRAS, get_install_hint

    for extra, packages in EXTRAS.items():
        if all(map(find_spec, packages)):
            yield Diagnostic(extra, "installed")
        else:
            yield Diagnostic(extra, "not installed", get_install_hint(extra))
    models = ", ".join(model.reference for model in list_stored_models())
    yield Diagnostic("models", models or "none yet; the first run downloads one")
