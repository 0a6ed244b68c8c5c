"""Optional dependencies (extras), and the commands that install them."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from arena.system.errors import ArenaError

# The top-level packages that each extra provides.
EXTRAS = {
    "train": ("torch", "transformers", "peft", "trl", "mergekit"),
    "plots": ("matplotlib",),
    "ray": ("ray",),
}


def get_install_command(*arguments: str) -> str:
    """Return the shell command that runs `pip install` with `arguments` in this environment."""
    search_path = [str(Path(sys.executable).parent), *os.get_exec_path()]
    if find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install"]
    else:  # an environment that uv created
        uv_path = shutil.which("uv", path=os.pathsep.join(search_path)) or "uv"
        command = [uv_path, "pip", "install", "--python", sys.executable]
    return shlex.join([*command, *arguments])


def get_make_command(*arguments: str) -> str | None:
    """Return the shell command that runs make with `arguments`, if this is a clone's .venv."""
    prefix = Path(sys.prefix)
    if prefix.name == ".venv" and (prefix / "llama-cpp-python" / "state.json").is_file():
        return shlex.join(["make", "-C", str(prefix.parent), *arguments])
    return None


def get_requirements(extra: str) -> list[str]:
    """Return the requirements that `extra` adds on this version of Python."""
    from importlib.metadata import requires

    from packaging.requirements import Requirement

    return [
        f"{requirement.name}{requirement.specifier}"
        for requirement in map(Requirement, requires("persona-arena") or ())
        if requirement.marker and requirement.marker.evaluate({"extra": extra})
    ]


def get_install_hint(extra: str) -> str:
    # The command names the requirements, because no package index has persona-arena itself.
    if not (requirements := get_requirements(extra)):
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f"It has no build for Python {version}. Install arena on Python 3.14."
    command = get_make_command("install", f"EXTRAS={extra}") or get_install_command(*requirements)
    return f"Install it with: {command}"


def require_extra(extra: str, purpose: str, packages: Iterable[str] | None = None) -> None:
    """Raise ArenaError if one of `packages` (default: all of `extra`) is not installed."""
    required_packages = dict.fromkeys(EXTRAS[extra] if packages is None else packages)
    if missing_packages := [name for name in required_packages if not find_spec(name)]:
        raise ArenaError(
            f"{purpose} needs {', '.join(missing_packages)}, from the {extra} extra.",
            get_install_hint(extra),
        )
