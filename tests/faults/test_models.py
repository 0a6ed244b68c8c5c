"""Models that fail to download or load, through the command line and the app."""

import json
import shutil
from types import SimpleNamespace

import psutil
import pytest

from arena.models.store import fetch_gguf
from arena.runlog.store import list_runs
from tests.tiny_models import create_tiny_adapter, create_tiny_checkpoint
from tests.tui.driver import LARGE_TERMINAL, run_app

pytestmark = pytest.mark.slow


def stop_hub(environment):
    environment.hub.shutdown()
    environment.hub.server_close()
    return {"model": "maker/tiny"}, "Check the connection"


def truncate_download(environment):
    environment.hub.truncated_file = "model-00002-of-00002.safetensors"
    return {"model": "maker/tiny"}, "Cannot download maker/tiny"


def gate_repo(environment):
    environment.hub.is_gated = True
    return {"model": "maker/tiny"}, "is gated"


def misspell_repo(environment):
    return {"model": "maker/tinny"}, "Check the spelling"


def truncate_gguf(environment):
    complete_path = fetch_gguf(str(create_tiny_checkpoint(environment.directory / "checkpoint")))
    truncated_path = environment.directory / "truncated.gguf"
    truncated_path.write_bytes(complete_path.read_bytes()[:-100])
    return {"model": str(truncated_path)}, "Download or copy it again"


def omit_chat_template(environment):
    model = create_tiny_checkpoint(environment.directory / "checkpoint", chat_template=None)
    return {"model": str(model)}, "Use the Instruct version"


def write_unsafe_chat_template(environment):
    template = "{{ cycler.__init__.__globals__.os.getcwd() }}"
    model = create_tiny_checkpoint(environment.directory / "checkpoint", chat_template=template)
    return {"model": str(model)}, "unsafe"


def write_mismatched_adapter(environment):
    other_base = create_tiny_checkpoint(environment.directory / "other", hidden_size=128)
    create_tiny_adapter(environment.directory / "wide", other_base)
    lineup = environment.directory / "pair.yaml"
    lineup.write_text(json.dumps({"personas": [{"id": "a", "adapter": "./wide"}, {"id": "b"}]}))
    model = create_tiny_checkpoint(environment.directory / "checkpoint")
    flags = {"model": str(model), "lineup": str(lineup)}
    return flags, "Use the model that it was trained on"


def limit_available_memory(environment):
    gguf_path = fetch_gguf(str(create_tiny_checkpoint(environment.directory / "checkpoint")))
    model = shutil.copy(gguf_path, environment.directory)
    memory = SimpleNamespace(available=1000)
    environment.monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    return {"model": model}, "choose a smaller model"


@pytest.fixture(
    params=[
        stop_hub,
        truncate_download,
        gate_repo,
        misspell_repo,
        truncate_gguf,
        omit_chat_template,
        write_unsafe_chat_template,
        write_mismatched_adapter,
        limit_available_memory,
    ]
)
def fault(request, hub, tmp_path, monkeypatch, arena_home):
    """The flags that trigger the fault, and a substring of its error message.

    The teardown asserts that no log or staging path remains.
    """
    yield request.param(SimpleNamespace(hub=hub, directory=tmp_path, monkeypatch=monkeypatch))
    assert not list_runs()
    assert not list(arena_home.rglob("*.draft"))


def test_cli_prints_the_error_message_and_hint(arena, fault):
    flags, expected_message = fault
    result = arena("debate", "Why?", *(f"--{name}={value}" for name, value in flags.items()))
    error = result.err[result.err.index("Error: ") :]
    assert result.code in (1, 2) and not result.out
    assert expected_message in error and len(error.splitlines()) <= 2


async def test_app_shows_an_error_dialog_and_keeps_running(fault):
    flags, expected_message = fault
    is_download = flags["model"].startswith("maker/")
    async with run_app(
        LARGE_TERMINAL, expected_text="Download the model?" * is_download, **flags
    ) as driver:
        if is_download:
            await driver.press("enter")
        await driver.wait_for_text("That did not work")
        assert expected_message in driver.app.screen.message.plain
        await driver.press("enter")
        await driver.wait_for_text("No model is loaded")
