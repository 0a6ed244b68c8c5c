"""Atomic creation and removal of files and directories, under an interprocess lock."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from arena.system.atomic_files import to_write_error
from arena.system.progress import OnProgress, Progress, ignore_progress

# Raised by a progress callback, to cancel or because stdout is closed. They are subclasses of
# OSError, but do not indicate a disk or network failure.
CANCELLATION_ERRORS = (InterruptedError, BrokenPipeError)
_LOCK_POLL_SECONDS = 0.3


def create_atomically(
    target: Path,
    create: Callable[[Path], object],
    *,
    is_ready: Callable[[Path], bool] = Path.exists,
    resume: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Path:
    """Unless `is_ready(target)`, call `create` with a staging path, and rename that to `target`.

    With `resume`, the staging path of an interrupted attempt is kept, and `create` continues it.
    """
    if is_ready(target):
        return target
    staging_path = get_staging_path(target)
    with acquire_lock(target, on_progress):
        if is_ready(target):  # created by the process that held the lock
            return target
        try:
            if not resume:
                remove_path(staging_path)
            create(staging_path)
            _fsync_files(staging_path)
            if target.is_dir():
                remove_atomically(target)
            staging_path.replace(target)
        finally:
            if not resume:
                remove_path(staging_path)
    return target


@contextmanager
def acquire_lock(target: Path, on_progress: OnProgress = ignore_progress) -> Iterator[None]:
    """Lock `target`. The OS releases the lock when its process exits, so it is never stale."""
    lock = FileLock(get_lock_path(target))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_LOCK_POLL_SECONDS)
            except Timeout:
                on_progress(Progress(f"Waiting for another process to finish {target.name}"))
        yield
    except CANCELLATION_ERRORS:
        raise
    except OSError as error:
        raise to_write_error(target, error) from error
    finally:
        lock.release()


def get_staging_path(target: Path) -> Path:
    return _get_hidden_sibling(target, "draft")


def get_lock_path(target: Path) -> Path:
    return _get_hidden_sibling(target, "lock")


def remove_atomically(directory: Path) -> None:
    """Delete `directory` after renaming it, so that no reader sees it partially deleted."""
    renamed_path = _get_hidden_sibling(directory, "old")
    remove_path(renamed_path)
    remove_path(directory.rename(renamed_path))


def remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _get_hidden_sibling(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}.{suffix}")


def _fsync_files(staging_path: Path) -> None:
    """Without fsync, a power failure after the rename can leave the target's files empty."""
    for path in (staging_path, *staging_path.rglob("*")):
        if path.is_file():
            with path.open("ab") as file:
                os.fsync(file.fileno())
