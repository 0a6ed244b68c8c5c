"""Atomic writes of small files: after a full disk or a kill, the previous content is intact."""

import os
from pathlib import Path

from arena.system.errors import ArenaError, get_storage_hint


def write_atomically(path: Path, content: str | bytes) -> Path:
    target = path.resolve()  # preserves a symlink, such as one into a dotfiles directory
    staging_path = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staging_path.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            staging_path.replace(target)
        finally:
            staging_path.unlink(missing_ok=True)
    except OSError as error:
        raise to_write_error(path, error) from error
    return path


def to_write_error(path: Path, error: OSError) -> ArenaError:
    """`error` occurred while creating `path`. It can concern another file, such as an input."""
    reason, error_path = error.strerror or str(error), Path(str(error.filename or path))
    if error_path != path:
        reason += f": {error_path}"
    return ArenaError(f"Cannot write {path}: {reason}.", get_storage_hint(error_path, error))
