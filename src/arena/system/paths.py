"""The locations of the user's data and of the files bundled with the package."""

import os
from pathlib import Path

import platformdirs

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


def get_data_directory() -> Path:
    """Return the directory for config.toml, models, builds, lineups and runs."""
    path = os.environ.get("ARENA_HOME") or platformdirs.user_data_dir("arena", appauthor=False)
    return Path(path).expanduser().absolute()


def get_bundled_directory(name: str) -> Path:
    """Return `models` or `recipes`: inside the package in a wheel, beside `src` in a checkout."""
    wheel_directory = _PACKAGE_DIRECTORY / "shipped" / name
    return wheel_directory if wheel_directory.is_dir() else _PACKAGE_DIRECTORY.parents[1] / name
