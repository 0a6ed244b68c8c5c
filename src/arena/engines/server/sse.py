"""Decoding of a response body into chunks.

The `openai` package's decoder hides `[DONE]`, the only sign of completion from some servers.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

Json = dict[str, Any]

END_OF_STREAM: Json = {}  # compared by identity


async def decode_event_stream(blocks: AsyncIterator[bytes]) -> AsyncGenerator[Json]:
    """Yield the JSON of each server-sent event, and END_OF_STREAM for `[DONE]`."""
    buffer = b""
    data_lines: list[bytes] = []
    async for block in blocks:
        *lines, buffer = (buffer + block).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data_lines.append(line[5:])
            elif line.startswith(b"error:"):  # older versions of llama-server
                yield {"error": json.loads(line[6:])}
            elif not line.strip():
                if data := b"\n".join(data_lines).strip():
                    yield _decode_event(data)
                data_lines.clear()
    # Some servers omit the blank line after the last event.
    if data := b"\n".join([*data_lines, buffer.partition(b"data:")[2]]).strip():
        yield _decode_event(data)


async def decode_json_response(blocks: AsyncIterator[bytes]) -> AsyncGenerator[Json]:
    """Yield the response of a server that ignores `stream` as a stream of one chunk."""
    response = json.loads(b"".join([block async for block in blocks]))
    choices = [choice | {"delta": choice["message"]} for choice in response.get("choices") or ()]
    yield response | {"choices": choices}
    yield END_OF_STREAM


def _decode_event(data: bytes) -> Json:
    return END_OF_STREAM if data == b"[DONE]" else json.loads(data.decode(errors="replace"))
