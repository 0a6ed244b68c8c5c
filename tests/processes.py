"""Waiting for processes that are not children of the test."""

import time

import psutil

TIMEOUT_SECONDS = 60


def is_alive(process):
    """A zombie counts as exited: a container's init process may never reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_exit(processes):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while live_processes := list(filter(is_alive, processes)):
        assert time.monotonic() < deadline, f"{live_processes} did not exit in {TIMEOUT_SECONDS} s"
        time.sleep(0.01)
