import errno

from arena.system.errors import to_arena_error
from arena.system.paths import get_data_directory


def get_permission_hint(path):
    return to_arena_error(OSError(errno.EACCES, "Permission denied", path)).hint


def test_storage_hint_mentions_arena_home_only_for_the_data_directory(tmp_path):
    for path in (get_data_directory() / "runs", get_data_directory().parent, None):
        assert "ARENA_HOME" in get_permission_hint(path)
    assert get_permission_hint(tmp_path / "charts").endswith("choose another directory.")
