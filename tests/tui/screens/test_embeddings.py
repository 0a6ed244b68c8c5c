import psutil
import pytest

from tests.tiny_recipes import write_recipe
from tests.tui.driver import run_app

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fake_models")]


@pytest.fixture
def flags(tmp_path):
    write_recipe(tmp_path)
    path = tmp_path / "mine.yaml"
    path.write_text("personas: [{id: ann, adapter: ./ann}, {id: bob, adapter: ./bob}]")
    return {"model": str(tmp_path / "base"), "lineup": str(path)}


async def test_analysis_shows_tables_and_projection(flags):
    async with run_app(**flags) as driver:
        await driver.press("f7")
        await driver.wait_for_text("Press n to compare")
        await driver.press("n")
        await driver.submit_form()
        await driver.wait_for_text("Mean distance from the base", "m Map")
        await driver.press("m")
        await driver.wait_for_text("Questions by model", "▲ ann")


async def test_error_opens_dialog_and_cancellation_leaves_no_process(flags):
    initial_children = psutil.Process().children()
    async with run_app(**flags) as driver:
        await driver.press("f7", "n")
        await driver.submit_form(run="nope")
        await driver.wait_for_text("There is no run 'nope'.", "`arena runs` lists them.")
        await driver.press("escape", "n")
        await driver.submit_form(run="")
        await driver.wait_for_text("Loading torch")
        await driver.press("escape")
        await driver.app.screen.analysis_runner.wait()
        assert driver.app.screen.report is None
        assert psutil.Process().children() == initial_children
