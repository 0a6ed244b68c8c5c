import json
import os
from pathlib import Path

import psutil
import pytest

from arena.tui import subprocesses
from tests.processes import is_alive
from tests.tui.driver import LARGE_TERMINAL, run_app, write_tuned_lineup

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fake_models")]


@pytest.fixture
def fake_build(monkeypatch, arena_home):
    arena_home.mkdir(exist_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)
    monkeypatch.setattr(subprocesses, "BUILD_FUNCTION", "tests.tui.scripted_build:build_recipe")


async def start_blocked_build(driver, data_directory):
    (data_directory / "hold").touch()
    await driver.press("f5")
    await driver.wait_for_text("Press b to build.")
    await driver.press("b")
    await driver.wait_until((data_directory / "pids").exists)
    return [psutil.Process(int(pid)) for pid in (data_directory / "pids").read_text().split()]


def has_no_live_process(processes):
    return not any(map(is_alive, processes))


async def test_recipe_is_planned_in_real_subprocess():
    async with run_app() as driver:
        await driver.press("f5")
        await driver.wait_for_text("Fine-tune doctor", "Register")


async def test_build_shows_progress_stops_resumes_and_provides_lineup(fake_build, arena_home):
    write_tuned_lineup()
    (arena_home / "lineups" / "tuned.yaml").rename(arena_home / "lineups" / "smoke.yaml")
    async with run_app() as driver:
        processes = await start_blocked_build(driver, arena_home)
        await driver.wait_for_text(
            "▶ Fine-tune poet", "0:30 left", "poet 1.25", "a [/stray] warning"
        )
        await driver.press("escape")
        await driver.wait_for_text("■ Stopped.")
        await driver.wait_until(lambda: has_no_live_process(processes))
        (arena_home / "hold").unlink()
        await driver.press("b")
        await driver.wait_for_text("smoke is built.")
        await driver.press("d")
        await driver.wait_for_text("Poet", "Merged", "● Ready")


async def test_killed_build_opens_error_dialog_and_leaves_no_worker(fake_build, arena_home):
    async with run_app(LARGE_TERMINAL) as driver:
        processes = await start_blocked_build(driver, arena_home)
        processes[0].kill()
        await driver.wait_for_text("That did not work", "The build was killed")
        await driver.wait_until(lambda: has_no_live_process(processes))
        await driver.press("escape")
        await driver.wait_for_text("✗ Fine-tune poet", "b Build")


async def test_quit_terminates_build(fake_build, arena_home):
    async with run_app() as driver:
        processes = await start_blocked_build(driver, arena_home)
        await driver.press("ctrl+q")
    await driver.wait_until(lambda: has_no_live_process(processes))


async def test_overrides_are_validated_and_passed_to_build(fake_build, arena_home):
    async with run_app(LARGE_TERMINAL) as driver:
        await driver.press("f5")
        await driver.wait_for_text("Press b to build.")
        await driver.press("e")
        await driver.submit_form(**{"train.epochs": "many"})
        await driver.wait_for_text("'epochs' should be")
        await driver.submit_form(**{"train.epochs": "7"})
        await driver.wait_for_text("Epochs 7", "Press b to build.")
        await driver.press("b")
        await driver.wait_for_text("smoke is built.")
    assert 'train.epochs="7"' in json.loads((arena_home / "options").read_text())["set"]
