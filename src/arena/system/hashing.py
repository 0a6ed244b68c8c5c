"""Content hashes, and a disk cache for values that are computed from large files."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

from arena.system.errors import InputError
from arena.system.paths import get_data_directory

# Hashing a smaller file is as fast as a cache lookup, and detects an edit within one mtime tick.
_MIN_CACHED_FILE_BYTES = 1_000_000


def hash_path(path: Path | str) -> str:
    """Return the SHA-256 of a file, or of the names and digests of a directory's visible files."""
    path = Path(path)
    try:
        if path.is_dir():
            return hash_json([(name, hash_path(path / name)) for name in list_visible_files(path)])
        if path.stat().st_size < _MIN_CACHED_FILE_BYTES:
            return hash_file(path)
        return cache_by_file(path, hash_file)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def hash_json(value: object) -> str:
    """Return the SHA-256 of a JSON-serializable `value`, independent of key order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def get_stat_signature(path: Path) -> str:
    """Return a signature of the size and mtime of a file, or of a directory's visible files."""
    if path.is_dir():
        return hash_json(
            [(name, get_stat_signature(path / name)) for name in list_visible_files(path)]
        )
    stat_result = path.stat()
    return f"{stat_result.st_size}:{stat_result.st_mtime_ns}"


def cache_by_file[Value](path: Path, compute: Callable[[Path], Value]) -> Value:
    """Return `compute(path)`, cached on disk until the stat signature of `path` changes.

    The value must be plain JSON data, and `compute.__name__` must be unique: it is in the key.
    """
    cache_key = hash_json([str(path.resolve()), compute.__name__])
    cache_path = get_data_directory() / "cache" / "facts" / cache_key
    signature = get_stat_signature(path)
    with suppress(OSError, ValueError):  # a missing or partial entry is a cache miss
        cached_signature, value = json.loads(cache_path.read_bytes())
        if cached_signature == signature:
            return cast(Value, value)
    value = compute(path)
    with suppress(OSError):
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(json.dumps([signature, value]))
    return value


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_visible_files(directory: Path) -> list[str]:
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in paths if all(part[0] != "." for part in path.parts))


def derive_seed(*parts: object) -> int:
    """Return a seed that depends only on `parts`, and so not on the order of execution."""
    digest = hashlib.sha256("\x1f".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1  # every engine accepts a 31-bit seed
