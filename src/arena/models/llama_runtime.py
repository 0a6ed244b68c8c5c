"""Importing this module initializes llama.cpp and redirects its log output to `logging`."""

import logging
from collections import deque

import llama_cpp

logger = logging.getLogger("arena.llama")
# Without a handler, logging prints warnings on stderr.
logger.addHandler(logging.NullHandler())

# The log levels of ggml.h. The table in llama-cpp-python has an outdated order.
_LOG_LEVELS = {1: logging.DEBUG, 2: logging.INFO, 3: logging.WARNING, 4: logging.ERROR}
_CONTINUATION_LEVEL = 5
# llama.cpp logs this line after the one that states the cause of a failure.
_GENERIC_ERROR_SUFFIX = "failed to load model"

_current_level = logging.DEBUG
_last_error: deque[str] = deque([""], maxlen=1)


def get_last_error() -> str:
    """Return the last error line that llama.cpp logged, which explains a failed call."""
    return _last_error[0]


def _handle_log_message(level: int, text: bytes, _: object) -> None:
    global _current_level
    if level != _CONTINUATION_LEVEL:
        _current_level = _LOG_LEVELS.get(level, logging.DEBUG)
    if line := text.decode(errors="replace").strip():
        if _current_level == logging.ERROR and not line.endswith(_GENERIC_ERROR_SUFFIX):
            _last_error.append(line)
        logger.log(_current_level, "%s", line)


# The callback object must outlive every call into llama.cpp.
_log_callback = llama_cpp.llama_log_callback(_handle_log_message)
llama_cpp.llama_log_set(_log_callback, None)
llama_cpp.llama_backend_init()
