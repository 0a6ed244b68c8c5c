import hashlib

from arena.system.hashing import hash_path


def test_large_file_digest_is_cached_until_file_changes(tmp_path, monkeypatch):
    path = tmp_path / "large"
    path.write_bytes(bytes(2_000_000))
    original_digest = hash_path(path)
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert hash_path(path) == original_digest
    path.write_bytes(b"x" * 2_000_001)
    assert hash_path(path) != original_digest


def test_directory_digest_depends_on_content_but_not_location(tmp_path):
    directory = tmp_path / "first"
    directory.mkdir()
    (directory / "weights").write_text("one")
    original_digest = hash_path(directory)
    directory = directory.rename(tmp_path / "second")
    (directory / ".DS_Store").touch()
    assert hash_path(directory) == original_digest
    (directory / "weights").write_text("two")
    assert hash_path(directory) != original_digest
