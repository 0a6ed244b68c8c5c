"""The bytes of a log: size-limited reading, and appending that survives the file's removal."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from io import FileIO
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from arena.system.errors import InputError

MAX_LINE_BYTES = 64_000_000
_CHUNK_BYTES = 2**20


def iter_lines(file: BinaryIO) -> Iterator[bytes]:
    """Yield the lines of `file`. Raise InputError before reading over MAX_LINE_BYTES of one."""
    while line := file.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise InputError(
                f"{file.name} is not the log of a run: "
                f"a line is over the limit of {MAX_LINE_BYTES // 10**6} MB."
            )
        yield line


def lock_path(path: Path) -> FileLock:
    """Acquire the lock of the resolved `path`, which does not have to exist."""
    lock = FileLock(path.with_suffix(".lock"), blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise _create_locked_error(path) from error
    return lock


class MirroredFile:
    """An append-only file with an unnamed copy, from which it is restored if it is modified."""

    def __init__(
        self,
        path: Path,
        find_end_offset: Callable[[Path], int],
        on_warning: Callable[[str], None],
    ) -> None:
        """`path` is resolved and locked. Appending starts at `find_end_offset(path)`."""
        import tempfile

        self._path = path
        self._on_warning = on_warning
        with ExitStack() as cleanup:
            self._file = cleanup.enter_context(_open_exclusively(path))
            self._end_offset = find_end_offset(path)
            self._mirror = cleanup.enter_context(
                tempfile.TemporaryFile(dir=path.parent, buffering=0)
            )
            self._copy_to_mirror()
            self._expected_stat = os.fstat(self._file.fileno())
            cleanup.pop_all()

    def append(self, data: bytes) -> None:
        """Append `data`, replacing any partial write left by a kill or a full disk."""
        self._restore_if_modified()
        try:
            for file in (self._file, self._mirror):
                file.seek(self._end_offset)
                file.truncate()
                _write_all(file, data)
        finally:
            self._expected_stat = os.fstat(self._file.fileno())
        self._end_offset += len(data)

    def rewrite(self, lines: Iterable[bytes]) -> Path | None:
        """Replace the content atomically. Return the path of the previous file's backup."""
        path = self._path
        backup_path: Path | None = None
        path.parent.mkdir(parents=True, exist_ok=True)
        staging_path = path.with_name(f".{path.name}.part")
        try:
            with staging_path.open("wb") as staging_file:
                staging_file.writelines(lines)
                staging_file.flush()
                os.fsync(staging_file.fileno())
            if path.exists():
                backup_path = path.with_name(f"{path.name}.{secrets.token_hex(4)}.bak")
                shutil.copyfile(path, backup_path)
            self._file.close()
            staging_path.replace(path)
        finally:
            staging_path.unlink(missing_ok=True)
        self._file = _open_exclusively(path)
        self._expected_stat = os.fstat(self._file.fileno())
        self._end_offset = self._expected_stat.st_size
        self._copy_to_mirror()
        return backup_path

    def close(self) -> None:
        try:
            if not self._file.closed:
                self._restore_if_modified()
        finally:
            self._file.close()
            self._mirror.close()

    def _copy_to_mirror(self) -> None:
        self._mirror.seek(0)
        while chunk := self._file.read(_CHUNK_BYTES):
            _write_all(self._mirror, chunk)

    def _restore_if_modified(self) -> None:
        try:
            stat, expected_stat = self._path.stat(), self._expected_stat
            if os.path.samestat(stat, expected_stat) and stat.st_size == expected_stat.st_size:
                return
        except FileNotFoundError:
            pass
        self._mirror.truncate(self._end_offset)
        self._mirror.seek(0)
        backup_path = self.rewrite(iter(lambda: self._mirror.read(_CHUNK_BYTES), b""))
        self._on_warning(
            f"The log was replaced during the run, and is restored. Its replacement is "
            f"{backup_path}."
            if backup_path
            else "The log was deleted during the run, and is restored."
        )


def _write_all(file: FileIO, data: bytes) -> None:
    bytes_written = 0
    while bytes_written < len(data):
        bytes_written += file.write(data[bytes_written:])


def _open_exclusively(path: Path) -> FileIO:
    """Lock the file itself too, because a hard link has a different lock file."""
    file = path.open("r+b", buffering=0)
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            file.close()
            raise _create_locked_error(path) from error
        except OSError:
            pass  # the file system does not support flock
    return file


def _create_locked_error(path: Path) -> InputError:
    return InputError(f"The run {path.stem} is locked by another process.")
