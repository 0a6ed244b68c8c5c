import json

import pytest

from arena.runlog.events import QuestionFinished
from arena.schema.parsing import remove_credentials
from tests.runlog.factories import write_log

SECRET_URL = "http://user:s3cret@127.0.0.1:1/v1"
PERSONAS = "personas: [{id: ann, prompt: A.}, {id: bob, prompt: B.}]\n"


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("http://user:s3cret@host/v1#m", "http://host/v1#m"),
        ("https://s3cret@host", "https://host"),
        ("http://user:s3/c#ret@host/v1", "http://host/v1"),
        ("http://host:8000/v1?api-key=s3cret#m", "http://host:8000/v1#m"),
        ("http://host/v1?s3cret", "http://host/v1"),
        ("http://host/v1#m?api-key=s3cret", "http://host/v1#m"),
        ("user:s3cret@host:8000/v1", "host:8000/v1"),
        ("host:8000/v1?api-key=s3cret", "host:8000/v1"),
    ],
)
def test_credentials_are_removed(reference, expected):
    assert remove_credentials(reference) == expected


@pytest.mark.parametrize(
    "reference",
    [
        *("https://host/v1#@cf/llama", "http://host:80#m@2", "http://[::1]:80/v1#m@2"),
        *("/home/me@corp/m.gguf", r"C:\me@corp\m.gguf", "./why?.gguf", "smollm2-135m:Q8_0"),
    ],
)
def test_reference_without_credentials_is_unchanged(reference):
    assert remove_credentials(reference) == reference


@pytest.mark.parametrize(
    ("file_name", "content", "arguments"),
    [
        ("unused", "", ("bench", "--sample", "--judge", SECRET_URL)),
        ("config.toml", f'judge = "{SECRET_URL}"', ("bench", "--sample")),
        (
            "lineups/mine.yaml",
            f"{PERSONAS}merged: {{model: '{SECRET_URL}'}}",
            ("bench", "--sample", "--lineup", "mine", "--methods", "vote"),
        ),
        ("unused", "", ("build", "smoke", "--dry-run", "--set", f"teach.teacher={SECRET_URL}")),
    ],
    ids=["flag", "config", "lineup", "recipe"],
)
def test_credentials_are_rejected_before_any_write(
    arena, fake_models, arena_home, file_name, content, arguments
):
    path = arena_home / file_name
    path.parent.mkdir(parents=True)
    path.write_text(content)
    result = arena(*arguments)
    assert result.code == 2 and "must not contain credentials" in result.err
    assert "s3cret" not in result.err
    assert [path for path in arena_home.rglob("*") if path.is_file()] == [path]


def test_answers_format_omits_stored_credentials_and_skip_reasons(arena):
    skip_reason = "The server rejected 'About q?'."
    path = write_log(QuestionFinished(question_id="q", skip_reason=skip_reason, elapsed_seconds=1))
    path.write_text(path.read_text().replace('"judge":null', f'"judge":"{SECRET_URL}"'))
    output = arena("report", "--format", "answers").out
    header, _, result = map(json.loads, output.splitlines())
    assert header["settings"]["judge"] == "http://127.0.0.1:1/v1"
    assert result["refusal"] and "About q?" not in output
