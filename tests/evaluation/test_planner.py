import json

import pytest

from arena.datasets.selection import QuestionSelection
from arena.evaluation.planner import plan_benchmark
from arena.runlog.store import list_runs
from arena.system.errors import InputError


def truncate_log_after_results(result_count):
    (path,) = list_runs()
    lines = path.read_text().splitlines(keepends=True)
    indices = [index for index, line in enumerate(lines) if line.startswith('{"type":"result"')]
    path.write_text("".join(lines[: indices[result_count - 1] + 1]))


@pytest.fixture
def questions_path(tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("question,A,B,answer\nWhy?,,,\nFirst?,y,n,B\nSecond?,y,n,B\n")
    return path


def test_resume_succeeds_if_no_unfinished_question_needs_the_judge(
    arena, fake_models, questions_path
):
    flags = ("--judge", "smollm2-360m", "--jobs", 1)
    assert arena("bench", "--questions", questions_path, *flags).code == 0
    assert "smollm2-360m" in fake_models.loaded_models
    truncate_log_after_results(2)
    assert json.loads(arena("bench", "--resume", "last", "--json").out)["finished"] == 3


def test_run_with_relative_paths_resumes_in_another_directory(
    arena, fake_models, questions_path, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.gguf").touch()
    (tmp_path / "prompts.yaml").write_text("system: Be exact.")
    flags = ("--model", "./model.gguf", "--prompts", "prompts.yaml")
    assert arena("bench", "--questions", questions_path, "--jobs", 1, *flags).code == 0
    truncate_log_after_results(1)
    assert arena("bench", "--resume", "last", *flags).code == 0

    truncate_log_after_results(1)
    (tmp_path / "home" / "prompts.yaml").write_text("system: Unrelated.")
    monkeypatch.chdir(tmp_path / "home")
    fake_models.requests.clear()
    assert json.loads(arena("bench", "--resume", "last", "--json").out)["finished"] == 3
    assert set(fake_models.loaded_models) == {str(tmp_path / "model.gguf")}
    assert "Be exact." in fake_models.requests[0].messages[0]["content"]


def test_too_many_repeats_are_rejected(tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("question,answer\n" + "".join(f"{n} + 1?,{n + 1}\n" for n in range(2501)))
    with pytest.raises(InputError, match="--repeats 100 are over the limit of 250,000"):
        plan_benchmark(QuestionSelection("file", file=path, repeat_count=100), {})


def test_hub_repo_as_model_and_judge_loads_once_and_resumes(arena, fake_models):
    repo = "HuggingFaceTB/SmolLM2-135M-Instruct"
    flags = ["--model", repo, "--judge", repo, "--verdict", "judge"]
    assert arena("debate", "Why?", *flags).code == 0
    assert arena("bench", "--sample", "--methods", "debate", *flags).code == 0
    assert fake_models.loaded_models == ["smollm2-135m"] * 2
    assert arena("bench", "--resume", "last", *flags).code == 0
