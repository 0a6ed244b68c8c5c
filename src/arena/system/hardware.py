"""The CPU cores and disk space of this machine."""

import os
import shutil
from pathlib import Path

import psutil


def get_free_disk_bytes(directory: Path) -> int:
    """Return the free bytes on the file system of `directory`, which need not exist yet."""
    existing_path = next(path for path in (directory, *directory.parents) if path.exists())
    return shutil.disk_usage(existing_path).free


def get_usable_core_count() -> int:
    """Return the usable physical cores: a second thread per core slows the compute kernels."""
    core_count = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        return min(core_count, len(os.sched_getaffinity(0)))
    return core_count
