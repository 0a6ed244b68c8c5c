import errno
import os

import pytest

from arena.system.atomic_files import write_atomically
from arena.system.errors import ArenaError


def test_write_to_full_disk_keeps_previous_content_and_removes_staging_file(tmp_path, monkeypatch):
    def raise_disk_full(file_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write_atomically(tmp_path / "new" / "lineup.yaml", "old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(ArenaError, match=r"lineup\.yaml: No space left"):
        write_atomically(path, "new")
    assert {file: file.read_text() for file in path.parent.iterdir()} == {path: "old"}


def test_write_preserves_symlink(tmp_path):
    link = tmp_path / "config.toml"
    link.symlink_to(write_atomically(tmp_path / "dotfiles" / "arena.toml", "old"))
    write_atomically(link, "né")
    assert link.is_symlink() and link.read_bytes() == "né".encode()
