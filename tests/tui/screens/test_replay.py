import pytest

from arena.runlog.replay import load_recording
from arena.runlog.store import list_runs
from arena.tui.screens.replay import ReplayScreen
from tests.tui.driver import run_app

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fake_models")]


async def test_replay_steps_and_changes_speed_without_loading_model(fake_models):
    async with run_app(rounds=2) as driver:
        await driver.run_debate()
    fake_models.loaded_models.clear()
    screen = ReplayScreen(load_recording(list_runs()[0]))
    screen.is_paused = True
    async with run_app(replay_screen=screen, expected_text="RECORDING") as driver:
        await driver.wait_for_text("R1 · · ·")
        await driver.press("right", "right")
        assert len(screen.player.transcript.question_state.turns) == 2
        await driver.press("left")
        assert len(screen.player.transcript.question_state.turns) == 1
        await driver.press("plus", "plus", "minus", "space")
        await driver.wait_for_text("■ 2×", "R2 B B B", "Debate B")
        await driver.press("escape")
        await driver.wait_until(lambda: not driver.app.is_running or driver.app._exit)
    assert not fake_models.loaded_models


async def test_demo_is_labeled_and_escape_opens_debate_screen():
    async with run_app(rounds=1) as driver:
        await driver.run_debate()
    screen = ReplayScreen(load_recording(list_runs()[0]), is_demo=True)
    async with run_app(replay_screen=screen, expected_text="DEMO RECORDING") as driver:
        await driver.press("escape")
        await driver.wait_for_text("● Ready")
