"""A real llama-server on loopback, for the benchmark and the tests of the server engine."""

import shlex
import socket
import subprocess
import time
import urllib.request
from collections.abc import Generator
from contextlib import contextmanager, suppress

_POLL_INTERVAL_SECONDS = 0.1


@contextmanager
def run_llama_server(executable: str, *options: object) -> Generator[str]:
    """Yield the server's URL once its health check passes, and kill the server on exit."""
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        port = probe_socket.getsockname()[1]
    command = [executable, "--port", str(port), *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not _is_healthy(port):
                if (exit_code := process.poll()) is not None:
                    raise RuntimeError(f"`{shlex.join(command)}` exited with code {exit_code}.")
                time.sleep(_POLL_INTERVAL_SECONDS)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _is_healthy(port: int) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
        return True
    return False
