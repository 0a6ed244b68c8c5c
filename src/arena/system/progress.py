"""Progress of slow operations other than runs: downloading, exporting, quantizing and loading."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    description: str  # such as "Downloading smollm2-1.7b (3.4 GB)"
    fraction: float | None = None  # from 0 to 1; None if the total is unknown


# May be called from any thread. A caller cancels the operation by raising from the callback.
OnProgress = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """The default OnProgress."""


@contextmanager
def make_cancellable(on_progress: OnProgress) -> Iterator[OnProgress]:
    """Wrap `on_progress` so that it raises InterruptedError once the context has exited.

    This stops an operation in a thread, which cannot be canceled, at its next progress update.
    """
    has_exited = threading.Event()

    def forward_progress(progress: Progress) -> None:
        if has_exited.is_set():
            raise InterruptedError
        on_progress(progress)

    try:
        yield forward_progress
    finally:
        has_exited.set()
