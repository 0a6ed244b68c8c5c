"""A test driver that sends input to the app and reads the rendered screen."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

from textual import events

from arena.system.paths import get_data_directory
from arena.tui.app import ArenaApp

SMALL_TERMINAL, LARGE_TERMINAL = (80, 24), (200, 50)
QUESTION = "Which is prime?\nA) 4\nB) 7\nC) 9"
TIMEOUT_SECONDS = 60  # long enough for a machine under load


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.controller = pilot, pilot.app, pilot.app.controller

    @property
    def text(self):
        """The rendered text of the top screen."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"Timeout. The screen is:\n{self.text}"
            await asyncio.sleep(0.02)

    async def wait_for_text(self, *texts):
        """Wait until the screen, with repeated spaces collapsed, contains all of `texts`."""
        await self.wait_until(lambda: all(text in re.sub(" +", " ", self.text) for text in texts))

    async def submit_prompt(self, text=QUESTION):
        await self.paste(text)
        await self.press("enter")

    async def run_debate(self, text=QUESTION):
        previous_run = self.controller.run
        await self.submit_prompt(text)
        await self.wait_until(lambda: self.controller.run not in (None, previous_run))
        await self.wait_for_finish()

    async def wait_for_finish(self):
        await self.wait_until(lambda: not self.controller.debate_runner.is_running)
        await self.wait_for_text("● Finished")

    async def submit_form(self, **values):
        """Set the fields of the open form to `values`, and press Enter."""
        await self.wait_until(lambda: hasattr(self.app.screen, "form") and self.app.focused)
        controls = self.app.screen.form.controls
        for key, value in values.items():
            controls[key].value = value
        self.app.screen.query("Input").first().focus()
        await self.pilot.pause()
        await self.press("enter")


@asynccontextmanager
async def run_app(
    size=SMALL_TERMINAL, question=None, replay_screen=None, expected_text="● Ready", **flags
):
    app = ArenaApp({"model": "smollm2-135m"} | flags, question, replay_screen)
    # App.run installs this task factory and App.run_test does not. With it, a task runs inside
    # create_task up to its first suspension, so a screen is composed inside push_screen.
    loop = asyncio.get_running_loop()
    previous_factory = loop.get_task_factory()
    loop.set_task_factory(asyncio.eager_task_factory)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            driver = Driver(pilot)
            await driver.wait_for_text(expected_text)
            yield driver
    finally:
        loop.set_task_factory(previous_factory)


def write_tuned_lineup():
    """Write a lineup and return its name. The fake engine never opens its missing adapters."""
    path = get_data_directory() / "lineups" / "tuned.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "model: smollm2-135m\n"
        "personas:\n"
        "  - {id: poet, prompt: You are a poet., adapter: ./poet}\n"
        "  - {id: doctor, prompt: You are a doctor., adapter: ./doctor}\n"
        "merged: {mix: {poet: 0.5, doctor: 0.5}}\n"
    )
    return "tuned"


def block_generation(monkeypatch, should_block=lambda request: True):
    """Make the fake engine stream " so far", then block until the returned event is set."""
    from tests.fake_engine import FakeEngine

    unblock_event, generate = asyncio.Event(), FakeEngine.generate

    async def generate_after_event(self, request, on_text=None):
        if should_block(request) and not unblock_event.is_set():
            if on_text:
                on_text(" so far")
            await unblock_event.wait()
        return await generate(self, request, on_text)

    monkeypatch.setattr(FakeEngine, "generate", generate_after_event)
    return unblock_event


def get_user_prompt(request):
    return "\n".join(message["content"] for message in request.messages)
