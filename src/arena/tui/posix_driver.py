"""Textual's POSIX terminal driver, extended to exit on a hangup, SIGHUP or SIGTERM."""

import errno
import io
import os
import signal
from collections.abc import Buffer
from typing import Any

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

HANGUP_POLL_SECONDS = 0.25


class _TerminalFile(io.FileIO):
    """Discards the output that the terminal rejects.

    A write error would end Textual's writer thread, and the event loop would then block forever
    on that thread's bounded queue.
    """

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


class PosixDriver(LinuxDriver):
    """Shuts the app down as Ctrl+Q does, with an exit code of 128 plus the signal number.

    A hangup counts as SIGHUP, which the kernel sends only to the session leader. LinuxDriver
    alone would keep reading EOF from the closed terminal in a busy loop.
    """

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        # LinuxDriver's writer thread writes to `_file`, which is initially sys.__stderr__.
        assert self._file
        self._file = io.TextIOWrapper(
            io.BufferedWriter(_TerminalFile(self._file.fileno(), "w", closefd=False)),
            encoding=self._file.encoding,
            errors=self._file.errors,
        )
        for signal_number in (signal.SIGHUP, signal.SIGTERM):
            self._loop.add_signal_handler(signal_number, self._exit_app, signal_number)
        self._loop.call_later(HANGUP_POLL_SECONDS, self._poll_terminal)

    def resume_application_mode(self) -> None:
        """Ignore the SIGCONT of a hangup, which would start a second input thread."""
        if os.isatty(self.fileno):
            super().resume_application_mode()

    def run_input_thread(self) -> None:
        try:
            super().run_input_thread()
        except OSError as error:
            # A read that races with the hangup fails with EIO instead of returning EOF.
            if error.errno != errno.EIO:
                raise
            self._loop.call_soon_threadsafe(self._exit_app, signal.SIGHUP)

    def _poll_terminal(self) -> None:
        """After a hangup, every ioctl on the terminal fails, and so `isatty` returns False."""
        if os.isatty(self.fileno):
            self._loop.call_later(HANGUP_POLL_SECONDS, self._poll_terminal)
        else:
            self._exit_app(signal.SIGHUP)

    def _exit_app(self, signal_number: int) -> None:
        if self._app.return_code is None:
            self._app.exit(return_code=128 + signal_number)
