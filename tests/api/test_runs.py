import json

import pytest

import arena as api
from arena.datasets.samples import load_sample_questions


def test_report_equals_the_json_of_the_command(arena, fake_models, capsys):
    report = api.run_benchmark(sample=True, methods="single,debate")
    assert capsys.readouterr() == ("", "")
    assert list(report.methods) == ["single", "debate"]
    assert report.model_dump(mode="json") == json.loads(arena("report", "--json").out)
    assert report == api.load_report(report.run)


def test_excluded_questions_are_reported_before_the_run_opens(arena, fake_models, tmp_path):
    lineup = tmp_path / "trained.yaml"
    trained_on = [question.fingerprint for question in load_sample_questions()[:2]]
    lineup.write_text(
        json.dumps({"personas": [{"id": "a"}, {"id": "b"}], "trained_on": trained_on})
    )
    events = []
    api.run_benchmark(sample=True, lineup=lineup, methods="single", on_event=events.append)
    assert events[0] == api.QuestionsExcluded(2, "trained")
    assert "Excluded 2 questions" in arena("bench", "--sample", "--lineup", lineup).err


def test_resume_rejects_a_changed_setting(fake_models):
    report = api.run_benchmark(sample=True, methods="single", seed=1)
    with pytest.raises(api.InputError, match="--seed 1"):
        api.resume_run(report.run, seed=2)
