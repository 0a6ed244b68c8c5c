"""The measurements of one implementation, and its isolation in a process."""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass


@dataclass
class Timing:
    seconds: float = 0.0
    prefill_tokens: int = 0
    completion_tokens: int = 0
    peak_memory_mb: int = 0


def call_in_subprocess[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Call `function` in a spawned process, which inherits no caches, threads or memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def get_peak_memory_mb() -> int:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit // 10**6
