"""Keeping the warnings and log records of libraries off stderr during a call."""

import logging
import os
import threading
import warnings
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from typing import TextIO

# These libraries attach their own stderr handlers.
_LOGGERS_WITH_HANDLERS = ("datasets", "huggingface_hub", "transformers")
# An import during the call resets the logger's level from these. The torch engine sets the level of
# transformers itself, and the log of a build keeps the warnings of its workers.
_VERBOSITY_VARIABLES = ("DATASETS_VERBOSITY", "HF_HUB_VERBOSITY")

# The overrides are process-wide, so calls that overlap in several threads share them.
_lock = threading.Lock()
_overrides = ExitStack()
_active_call_count = 0


@contextmanager
def suppress_library_output() -> Generator[None]:
    """Send warnings to `logging`, and drop the records unless the caller has configured it."""
    global _active_call_count
    with _lock:
        if not _active_call_count:
            _apply_overrides()
        _active_call_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_call_count -= 1
            if not _active_call_count:
                _overrides.close()


def _apply_overrides() -> None:
    _overrides.callback(setattr, warnings, "showwarning", warnings.showwarning)
    warnings.showwarning = _log_warning
    if logging.root.handlers:
        return
    _overrides.callback(setattr, logging, "lastResort", logging.lastResort)
    logging.lastResort = logging.NullHandler()
    for name in _LOGGERS_WITH_HANDLERS:
        logger = logging.getLogger(name)
        # Each library's default level is WARNING.
        _overrides.callback(logger.setLevel, logger.level or logging.WARNING)
        logger.setLevel(logging.CRITICAL)
    for variable in _VERBOSITY_VARIABLES:
        if variable not in os.environ:
            _overrides.callback(os.environ.pop, variable, None)
            os.environ[variable] = "critical"


def _log_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: TextIO | None = None,
    line: str | None = None,
) -> None:
    text = warnings.formatwarning(message, category, filename, lineno, line)
    logging.getLogger("py.warnings").warning("%s", text)
