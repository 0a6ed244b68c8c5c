import pytest

from arena.config.settings import load_settings
from arena.system.errors import InputError


@pytest.fixture
def config_path(arena_home):
    arena_home.mkdir()
    return arena_home / "config.toml"


def test_flags_override_environment_which_overrides_config_file(config_path, monkeypatch):
    config_path.write_text("rounds = 2\nseed = 2\nthreads = 2\n")
    monkeypatch.setenv("ARENA_SEED", "5")
    monkeypatch.setenv("ARENA_THREADS", "5")
    settings = load_settings({"threads": 9, "seed": None})
    assert (settings.rounds, settings.seed, settings.threads) == (2, 5, 9)


def test_validation_error_names_origin_of_value(config_path, monkeypatch):
    with pytest.raises(InputError, match=r"^--max-tokens"):
        load_settings({"max_tokens": 0})
    config_path.write_text("round = 2")
    with pytest.raises(
        InputError, match=r"config.toml: unknown key 'round'.\nDid you mean 'rounds'"
    ):
        load_settings()
    config_path.unlink()
    monkeypatch.setenv("ARENA_PROTOCOL", "papr")
    with pytest.raises(InputError, match=r"^ARENA_PROTOCOL.*'panel' or 'paper'"):
        load_settings()
