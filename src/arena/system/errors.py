"""User-facing errors. The app shows them in a dialog, and the CLI prints them to stderr."""

from collections.abc import Iterable
from difflib import get_close_matches
from errno import EACCES, EDQUOT, EEXIST, EFBIG, ENOSPC, ENOTDIR, EPERM, EROFS
from pathlib import Path

from arena.system.paths import get_data_directory

_REMEDIES_BY_ERRNO = {
    **dict.fromkeys((ENOSPC, EDQUOT), "Free some disk space"),
    **dict.fromkeys((EACCES, EPERM), "Correct the permissions"),
    **dict.fromkeys((EEXIST, ENOTDIR), "Move the file that is at a directory's path"),
    EFBIG: "Raise the file size limit",
    EROFS: "Mount the file system as writable",
}


class ArenaError(Exception):
    """An actionable error: `message` describes the failure, and `hint` how to resolve it."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}".strip()


class InputError(ArenaError):
    """A flag, file or question is invalid."""

    exit_code = 2


class ContextOverflowError(InputError):
    """A prompt and its reply exceed the model's context length."""


class EmptyReplyError(ArenaError):
    """A server returned an empty reply to one prompt on every retry."""


class RequestFailedError(ArenaError):
    """A server failed or rejected one request, while it still answers other prompts."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return the hint for an unknown `name`: the closest of `valid_names`, or else all of them."""
    names = list(valid_names)
    if matches := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean '{matches[0]}'?"
    return f"Choose from: {', '.join(names)}."


def get_relocation_hint(path: Path) -> str:
    """Return a clause that tells the user how to make arena write `path` elsewhere."""
    data_directory = get_data_directory()
    if path.is_relative_to(data_directory) or data_directory.is_relative_to(path):
        return "set ARENA_HOME to another directory"
    return "choose another directory"


def get_storage_hint(path: Path, error: OSError) -> str:
    """Return the hint for `error` at `path`, which is empty if its errno has no known remedy."""
    remedy = _REMEDIES_BY_ERRNO.get(error.errno or 0)
    return f"{remedy}, or {get_relocation_hint(path)}." if remedy else ""


def to_arena_error(error: Exception) -> ArenaError:
    """Convert any exception to the ArenaError that is shown to the user."""
    if isinstance(error, ArenaError):
        return error
    if isinstance(error, MemoryError):
        return ArenaError("Out of memory.", "Close other programs, or choose a smaller model.")
    if isinstance(error, OSError) and error.strerror:
        path_suffix = f": {error.filename}" if error.filename else ""
        path = Path(str(error.filename or get_data_directory()))
        return ArenaError(f"{error.strerror}{path_suffix}.", get_storage_hint(path, error))
    return ArenaError(f"{type(error).__name__}: {error}", "Add --debug for the traceback.")
