"""An OpenAI-compatible mock server on loopback, with fault injection."""

import json
import re
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Response(NamedTuple):
    """`blocks` are sent as they are produced, so they may be infinite."""

    blocks: Iterable[str]
    status: int = 200
    content_type: str = "text/event-stream"


def format_event(data):
    return f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"


def create_stream(*events):
    return Response([*map(format_event, events)])


def create_chunk(finish_reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


class MockServer(ThreadingHTTPServer):
    """Supports neither assistant prefixes nor log-probabilities, like a minimal hosted API.

    `fault` and `reply` are functions of the request body. A fault is an HTTP status, `stall` (no
    response until the client disconnects), `empty` (no text) or `truncate` (a partial stream).
    It can also be a `Response`, which is sent as is.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, record_requests=True):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models = [{"id": "mock"}]
        self.models_status = 200
        self.fault = lambda body: None
        self.reply = lambda body: "It follows from the definition. So the answer is (B)."
        self.error_message = "no"
        self.delay_seconds = 0.0  # per request
        self.record_requests = record_requests
        self.requests = []  # (time, headers, body)
        self.in_flight = self.max_in_flight = 0
        self.connection_count = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.lock:
            self.server.connection_count += 1
        with suppress(ConnectionError):  # a canceled or killed client resets its connection
            super().handle()

    def do_GET(self):
        self._send_response_body(
            self.server.models_status, json.dumps({"data": self.server.models})
        )

    def do_POST(self):
        server = self.server
        length = int(self.headers["Content-Length"])
        if len(content := self.rfile.read(length)) < length:
            return None  # the client disconnected
        body = json.loads(content)
        with server.lock:
            if server.record_requests:
                server.requests.append((time.monotonic(), dict(self.headers), body))
            fault = server.fault(body)
            server.in_flight += 1
            server.max_in_flight = max(server.max_in_flight, server.in_flight)
        if fault == "stall":
            with suppress(ConnectionError):
                self.connection.recv(1)  # returns when the client closes the connection
        time.sleep(server.delay_seconds)
        with server.lock:
            server.in_flight -= 1
        if isinstance(fault, Response):
            return self._send_blocks(fault)
        if isinstance(fault, int):
            return self._send_response_body(
                fault, json.dumps({"error": {"message": server.error_message}})
            )
        words = [] if fault == "empty" else re.findall(r"\s*\S+", server.reply(body))
        prompt_tokens = sum(len(message["content"].split()) + 4 for message in body["messages"])
        chunks = [{"choices": [{"delta": {"content": word}}]} for word in words]
        chunks.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
        chunks.append({"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": len(words)}})
        events = [*map(json.dumps, chunks), "[DONE]"][: 3 if fault == "truncate" else None]
        return self._send_response_body(
            200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream"
        )

    def _send_blocks(self, response):
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Connection", "close")
        self.end_headers()
        for block in response.blocks:
            self.wfile.write(block.encode())

    def _send_response_body(self, status, text, content_type="application/json"):
        with suppress(ConnectionError):  # the client may have disconnected
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            self.send_header("Retry-After", "0.3" if status == 429 else "0.01")
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
