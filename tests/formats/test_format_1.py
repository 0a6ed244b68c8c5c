"""Backward compatibility with format 1. The fixtures never change; every release must read them."""

import json
import shutil
from pathlib import Path

import pytest

from arena.builds.steps.base import StepManifest
from arena.config.lineups import load_lineup
from arena.config.settings import load_settings
from arena.models.store import list_stored_models
from arena.runlog.replay import load_recording
from arena.runlog.store import read_run_header


@pytest.fixture(autouse=True)
def data_directory(arena_home):
    shutil.copytree(Path(__file__).with_name("1"), arena_home)
    (arena_home / "models" / "smollm2-1.7b-Q8_0" / "smollm2-1.7b-Q8_0.gguf").touch()
    return arena_home


def test_log_is_reported_and_replayed(arena, data_directory):
    report = json.loads(arena("report", "last", "--json").out)
    assert [(row["id"], row["gold"]) for row in report["questions"]] == [("1", "B"), ("2", "A")]
    assert list(report["methods"]) == ["direct", "single", "vote", "debate"]
    assert report["methods"]["debate"]["tokens_written"] == 2 * 3 * 2 * 6
    (path,) = data_directory.glob("runs/*.jsonl")
    assert load_recording(path).question_ids == ("1", "2")


def test_unfinished_log_is_resumed(arena, data_directory, fake_models):
    (path,) = data_directory.glob("runs/*.jsonl")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:6]))
    (fake_models.digest,) = read_run_header(path).weight_digests.values()
    assert json.loads(arena("bench", "--resume", "last", "--json").out)["finished"] == 2


def test_log_with_a_missing_template_is_resumed(arena, data_directory, fake_models):
    (path,) = data_directory.glob("runs/*.jsonl")
    header_line, *event_lines = path.read_text().splitlines(keepends=True)[:3]
    header_record = json.loads(header_line)
    del header_record["prompts"]["revise"]
    path.write_text("".join([json.dumps(header_record) + "\n", *event_lines]))
    (fake_models.digest,) = header_record["weights"].values()
    result = arena("bench", "--resume", "last", "--json")
    assert result.code == 0
    assert any("mistakes" in request.messages[-1]["content"] for request in fake_models.requests)


def test_config_and_lineup_are_loaded(data_directory):
    settings = load_settings()
    assert (settings.rounds, settings.protocol, settings.temperature) == (2, "paper", 0.7)
    lineup = load_lineup(settings.lineup)
    assert [agent.name for agent in lineup.debaters] == ["Doctor", "Counsel"]
    assert lineup.baseline_agent.adapters == {"doctor": 0.5}


def test_manifests_are_loaded(data_directory):
    (path,) = data_directory.glob("builds/*/*/manifest.json")
    assert StepManifest.model_validate_json(path.read_bytes()).metrics["examples"] == 148
    assert [model.reference for model in list_stored_models()] == ["smollm2-1.7b:Q8_0"]
