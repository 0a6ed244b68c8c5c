import errno
import os

import pytest

from arena.system.errors import ArenaError
from arena.system.staging import create_atomically


@pytest.mark.parametrize(
    ("error_number", "expected_hint"),
    [
        (errno.ENOSPC, "Free some disk space, or choose another directory."),
        (errno.EACCES, "Correct the permissions, or choose another directory."),
        (errno.ENOENT, ""),
        (errno.EMFILE, ""),
    ],
)
def test_error_names_its_own_file_and_remedy(tmp_path, error_number, expected_hint):
    input_path = tmp_path / "input.json"

    def raise_error(staging_path):
        raise OSError(error_number, os.strerror(error_number), str(input_path))

    with pytest.raises(ArenaError) as raised:
        create_atomically(tmp_path / "output", raise_error)
    assert f"{os.strerror(error_number)}: {input_path}" in raised.value.message
    assert raised.value.hint == expected_hint
