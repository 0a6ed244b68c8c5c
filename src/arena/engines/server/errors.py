"""Classification of a server's error responses, which decides how the engine handles them."""

import re
from typing import Any

from arena.system.errors import ArenaError, ContextOverflowError, InputError

# llama-server sends this to every active request when the KV cache that its slots share is full.
KV_CACHE_FULL_MESSAGE = "Context size has been exceeded"
_CONTEXT_OVERFLOW_PATTERN = re.compile(
    r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE
)
_REJECTION_STATUSES = (400, 403, 404, 405, 413, 422, 451, 501)
_REJECTION_HINTS = {
    "temperature": "Set --temperature to a value that the model supports.",
    "output limit": "Raise --max-tokens.",
}


class RequestRejectedError(InputError):
    """The server rejected the request's path or body."""


class ResponseError(ArenaError):
    """The server accepted a request, but returned no usable response."""


class StreamError(ResponseError):
    """A response stream started but did not complete."""


class ServerOverloadedError(ResponseError):
    """The server has too little memory for its concurrent requests."""


def get_error_detail(body: Any) -> str:
    """Return the message of an error body. Gemini wraps the error object in a list."""
    if isinstance(body, list) and body:
        return get_error_detail(body[0])
    if isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        return get_error_detail(inner)
    return str(body)


def create_server_error(message: str, status: int | None, is_in_stream: bool) -> ArenaError:
    """Return the error for `message`. An error event in a stream may have no `status`."""
    if KV_CACHE_FULL_MESSAGE in message:
        return ServerOverloadedError(message, "Start the server with a larger --ctx-size.")
    # An overflow is logged and never retried, so a transient status must not be classified as one.
    is_transient = status is not None and (status == 429 or status >= 500)
    if not is_transient and _CONTEXT_OVERFLOW_PATTERN.search(message):
        return ContextOverflowError(message, "Shorten the question or lower --max-tokens.")
    if is_in_stream:
        return StreamError(message)
    if status in _REJECTION_STATUSES:
        hints = (hint for keyword, hint in _REJECTION_HINTS.items() if keyword in message)
        return RequestRejectedError(message, next(hints, ""))
    return ArenaError(message, "Lower --jobs.") if status == 429 else ResponseError(message)
