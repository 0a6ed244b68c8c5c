import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from arena.system.errors import ArenaError
from arena.system.staging import create_atomically
from tests.processes import TIMEOUT_SECONDS


def write_until_disk_full(staging_path):
    staging_path.mkdir(exist_ok=True)
    (staging_path / "partial").touch()
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_concurrent_callers_create_target_once(tmp_path):
    calls, blocked_threads, others_blocked = [], set(), threading.Event()

    def record_blocked_thread(progress):
        blocked_threads.add(threading.get_ident())
        if len(blocked_threads) == 3:
            others_blocked.set()

    def create_file(staging_path):
        calls.append(staging_path)
        assert others_blocked.wait(TIMEOUT_SECONDS)
        staging_path.write_text("complete")

    def create_and_read_file(_):
        return create_atomically(
            tmp_path / "file", create_file, on_progress=record_blocked_thread
        ).read_text()

    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(create_and_read_file, range(4))
    assert (list(texts), len(calls)) == (["complete"] * 4, 1)


def test_full_disk_keeps_previous_target(tmp_path):
    target = create_atomically(
        tmp_path / "directory", lambda staging_path: (staging_path / "old").mkdir(parents=True)
    )
    with pytest.raises(ArenaError, match="No space left"):
        create_atomically(target, write_until_disk_full, is_ready=lambda _: False)
    assert [path.name for path in target.iterdir()] == ["old"]
    assert not list(tmp_path.rglob("partial"))


def test_resume_keeps_staged_files(tmp_path):
    target = tmp_path / "directory"
    with pytest.raises(ArenaError):
        create_atomically(target, write_until_disk_full, resume=True)
    assert not target.exists()
    assert (create_atomically(target, lambda staging_path: None, resume=True) / "partial").exists()
