import json
import os

from tests.stats.factories import create_question, write_run


def test_empty_list_prints_a_hint(arena):
    result = arena("runs")
    assert (result.code, result.out) == (0, "")
    assert "arena bench --sample" in result.err
    assert json.loads(arena("runs", "--json").out) == []


def test_runs_are_listed_newest_first_with_progress(arena):
    older_log = write_run(
        "bench", [create_question("a"), create_question("b")], {"a": {"single": "A"}}, ["single"]
    )
    with older_log.open("a") as log:
        log.write('{"type":"result","question":"b"')  # a partial line, as after SIGKILL
    os.utime(older_log, (0, 0))
    write_run(
        "live", [create_question("q", text="Is [/b]\nred?")], {"q": {}}, ["debate"], task="debate"
    )
    rows = [line.split() for line in arena("runs").out.splitlines()[2:]]
    assert rows == [["live", "Is", "[/b]", "red?", "tiny", "1/1"], ["bench", "mmlu", "tiny", "1/2"]]

    limited = arena("runs", "--limit", 1, "--json")
    assert [entry["run"] for entry in json.loads(limited.out)] == ["live"]
    assert "1 more" in limited.err


def test_corrupt_log_is_reported_and_other_runs_are_listed(arena):
    valid_log = write_run("good", [create_question("a")], {}, ["single"])
    valid_log.with_name("bad.jsonl").write_text("oops")
    result = arena("runs")
    assert result.code == 0
    assert "good" in result.out and "bad.jsonl" in result.err
