import pytest

from arena.builds.state import BuildState
from arena.system.errors import InputError
from arena.system.progress import ignore_progress
from arena.tui.subprocesses import analyze_embeddings_in_subprocess, run_build


async def test_run_build_applies_invalid_override_to_state_as_error():
    state = BuildState()
    options = {"recipe": "smoke", "set": ["train.epoch=1"], "dry_run": True}
    await run_build(options, state, lambda: None)
    assert state.error.message == "--set train.epoch=1: unknown key 'epoch'."
    assert state.error.hint == "Did you mean 'epochs'?"


async def test_analysis_raises_input_error_from_child():
    with pytest.raises(InputError, match="no lineup or file 'missing'"):
        await analyze_embeddings_in_subprocess(
            {"sample": True, "lineup": "missing"}, ignore_progress
        )
