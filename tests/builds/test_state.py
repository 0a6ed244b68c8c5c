import pytest

from arena.builds.events import (
    BuildFailed,
    BuildPlanned,
    PlannedStep,
    StepProgressed,
    StepStarted,
    parse_event,
)
from arena.builds.state import BuildState


@pytest.fixture
def state():
    state = BuildState()
    steps = (PlannedStep(id="teach", title="Teach"),)
    state.apply(BuildPlanned(recipe="tiny", directory="builds/tiny", steps=steps))
    state.apply(parse_event(StepStarted(step="teach").model_dump_json()))
    return state


def test_remaining_seconds_excludes_previous_phase_and_resumed_progress(state):
    for text, fraction, seconds in (("Load", 0.1, 1), ("Train", 0.5, 100), ("Train", 0.6, 110)):
        assert state.current_step.remaining_seconds is None
        state.apply(
            StepProgressed(step="teach", text=text, fraction=fraction, elapsed_seconds=seconds)
        )
    assert state.current_step.remaining_seconds == pytest.approx(40)


def test_build_failure_marks_running_step_as_failed(state):
    state.apply(BuildFailed(message="Out of memory."))
    assert state.steps["teach"].status == "failed"
    assert (state.current_step, state.is_finished) == (None, False)
