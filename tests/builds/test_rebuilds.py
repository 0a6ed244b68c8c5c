"""What a second build replaces, deletes and reruns. The outputs of cached steps are stubs."""

import json
import os

import pytest
import yaml

from arena.builds.steps.export import AdapterExportStep, ModelExportStep
from arena.builds.steps.fetch import FetchStep
from arena.builds.steps.merge import PersonaMergeStep
from arena.builds.steps.training import TrainingStep
from arena.models.unquantized import SOURCE_FILE
from arena.runlog.events import QuestionFinished
from arena.system.errors import InputError
from tests.pins.checkpoints import write_checkpoint
from tests.runlog.factories import write_log
from tests.tiny_recipes import get_step_directory, list_executed_steps, run_recipe, write_chats

NEW_DENSITY = "merges.ties.density=0.3"
FLOAT32 = "train.precision=float32"


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    def write_stub(step, staging_path, reporter):
        (staging_path / "config.json").write_text(json.dumps(step.get_inputs()))
        (staging_path / "model.safetensors").write_text(json.dumps(step.get_inputs()))
        if step.id == "export-ties":
            (staging_path / SOURCE_FILE).write_text(str(step.dependencies[0].directory))
        return {}

    for step_type in (TrainingStep, PersonaMergeStep, AdapterExportStep, ModelExportStep):
        monkeypatch.setattr(step_type, "write_output", write_stub)
        monkeypatch.setattr(step_type, "required_packages", ())
    monkeypatch.setattr(FetchStep, "has_output", lambda step: True)
    write_checkpoint(tmp_path / "base")
    write_chats(tmp_path / "chats.jsonl", "Hi.")
    document = {
        "base": "./base",
        "personas": [{"id": name, "data": "./chats.jsonl"} for name in ("ann", "bob")],
        "merges": {"ties": {"method": "ties"}},
    }
    path = tmp_path / "mine.yaml"
    path.write_text(yaml.safe_dump(document))
    return str(path)


@pytest.fixture
def lineup_path(arena_home):
    (arena_home / "lineups").mkdir(parents=True)
    return arena_home / "lineups" / "mine.yaml"


def remove_hidden_files(arena_home):
    """Convert the stored builds to those of a release that wrote no digests or precisions."""
    for path in (*arena_home.rglob(".*.sha256"), *arena_home.rglob(".*.precision")):
        path.unlink()


def test_user_lineup_fails_the_build_before_any_step(recipe, lineup_path, arena_home):
    lineup_path.write_text("# mine")
    with pytest.raises(InputError, match="would replace"):
        run_recipe(recipe)
    assert lineup_path.read_text() == "# mine"
    assert not list(arena_home.rglob("manifest.json"))
    assert run_recipe(recipe, "name=other").lineup == "other"


@pytest.mark.parametrize("is_older_build", [False, True])
def test_lineup_is_replaced_only_if_unedited(recipe, lineup_path, arena_home, is_older_build):
    for overrides in ((), (NEW_DENSITY,)):
        assert "register" in list_executed_steps(run_recipe(recipe, *overrides))
        if is_older_build:
            remove_hidden_files(arena_home)
    edited_text = lineup_path.read_text().replace("id: ann", "id: amy")
    lineup_path.write_text(edited_text)
    os.utime(lineup_path, (0, lineup_path.stat().st_mtime + 1))
    with pytest.raises(InputError, match="would replace"):
        run_recipe(recipe)
    assert lineup_path.read_text() == edited_text


@pytest.mark.parametrize("referrer", ["lineup", "external lineup", "unfinished run"])
def test_superseded_merge_is_kept_until_nothing_refers_to_it(
    recipe, lineup_path, tmp_path, referrer
):
    state = run_recipe(recipe)
    directories = [get_step_directory(state, step) for step in ("merge-ties", "export-ties")]
    copy_path = (lineup_path.parent if referrer == "lineup" else tmp_path) / "copy.yaml"
    copy_path.write_text(lineup_path.read_text())
    result = QuestionFinished(question_id="q", elapsed_seconds=1)
    log_path = write_log(*[result] * (referrer != "unfinished run"))
    key, value = (
        ("lineup", copy_path) if referrer == "external lineup" else ("judge", directories[1])
    )
    log_path.write_text(log_path.read_text().replace(f'"{key}":null', f'"{key}":"{value}"'))

    run_recipe(recipe, NEW_DENSITY)
    assert [directory.is_dir() for directory in directories] == [True, True]
    copy_path.unlink()
    log_path.write_text(log_path.read_text() + result.model_dump_json() + "\n")
    run_recipe(recipe, NEW_DENSITY)
    assert [directory.is_dir() for directory in directories] == [False, False]


@pytest.mark.parametrize("is_older_build", [False, True])
@pytest.mark.parametrize(("first", "second"), [((), (FLOAT32,)), ((FLOAT32,), ())])
def test_changed_precision_retrains(recipe, arena_home, first, second, is_older_build):
    run_recipe(recipe, *first)
    if is_older_build:
        remove_hidden_files(arena_home)
    assert list_executed_steps(run_recipe(recipe, *first, until="train")) == []
    if is_older_build:
        remove_hidden_files(arena_home)
    assert list_executed_steps(run_recipe(recipe, *second))[:2] == ["train-ann", "train-bob"]
    assert list_executed_steps(run_recipe(recipe, *second)) == []
    assert list_executed_steps(run_recipe(recipe, *first, until="train")) == []


def test_finished_run_of_a_relative_lineup_file_keeps_its_merge(recipe):
    directory = get_step_directory(run_recipe(recipe), "export-ties")
    log_path = write_log(QuestionFinished(question_id="q", elapsed_seconds=1))
    log_text = log_path.read_text().replace('"lineup":null', '"lineup":"copy.yaml"')
    log_path.write_text(log_text.replace('"judge":null', f'"judge":"{directory}"'))
    run_recipe(recipe, NEW_DENSITY)
    assert directory.is_dir()
