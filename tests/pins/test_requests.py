"""Pins the derived seeds and the exact prompts, as a server receives them."""

import json
from pathlib import Path

import pytest

from tests.pins import inputs
from tests.pins.server import NO_ANSWER_MARKER
from tests.pins.snapshots import assert_snapshot, hash_json, parse_json_lines

QUESTIONS = [inputs.CHOICE_QUESTIONS[0], inputs.NUMBER_QUESTION, inputs.OPEN_QUESTION]
METHOD_RESULT_KEYS = ("method", "answer", "confidence", "text", "by_round", "facts")
# The model on the server, and the flags of `arena bench`.
SCENARIOS = {
    "panel-brief": ("full", f"--style brief --methods {inputs.ALL_METHODS}"),
    "panel-free": ("plain", f"--style free --methods {inputs.ALL_METHODS}"),
    "paper-brief": ("full", "--protocol paper --style brief --methods reflect,debate"),
    "paper-free": ("plain", "--protocol paper --style free --methods reflect,debate"),
    "judge-brief": ("full", "--verdict judge --style brief --prompting cot --methods debate"),
    "judge-free": ("full", "--verdict judge --prompting open-cot --seed 7 --methods debate"),
    "ring": ("full", "--topology ring --peers anonymous --style brief --rounds 3 --methods debate"),
    "star": ("full", "--topology star --protocol paper --agents 4 --methods debate"),
}


def read_events(event_type):
    events = inputs.sort_events(parse_json_lines(inputs.get_last_log().read_text()))
    return [event for event in events if event["type"] == event_type]


def summarize_run(server):
    """Hash the requests and results. `actual.json` in `tmp_path` holds the unhashed values."""
    requests = server.drain_requests()
    method_results = [
        [
            {key: method_result[key] for key in METHOD_RESULT_KEYS}
            for method_result in result["verdicts"]
        ]
        for result in read_events("result")
    ]
    Path("actual.json").write_text(json.dumps([requests, method_results], indent=1))
    return {
        "request_count": len(requests),
        "turn_keys": hash_json([event["turn"]["key"] for event in read_events("turn")]),
        "seeds": hash_json([request["seed"] for request in requests]),
        "messages": hash_json([request["messages"] for request in requests]),
        "requests": hash_json(requests),
        "verdicts": hash_json(method_results),
    }


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_bench_requests(run_cli, server, scenario):
    model, flags = SCENARIOS[scenario]
    run_cli(
        *("bench", "--json", "--questions", inputs.write_questions(QUESTIONS), "--rounds", 2),
        *("--lineup", inputs.write_lineup(server, model), "--judge", f"{server.url}#judge"),
        *("--no-stop-on-consensus", *flags.split()),
    )
    assert_snapshot(f"requests-{scenario}", summarize_run(server))


@pytest.mark.parametrize("model", ["full", "plain"])
def test_follow_up_requests_after_a_reply_without_an_answer(run_cli, server, model):
    questions = [
        row | {"question": f"{row['question']} {NO_ANSWER_MARKER}"} for row in QUESTIONS[:2]
    ]
    run_cli(
        *("bench", "--json", "--questions", inputs.write_questions(questions)),
        *("--lineup", inputs.write_lineup(server, model), "--methods", "single"),
    )
    sources = [event["turn"]["source"] for event in read_events("turn")]
    assert sources == ["cue" if model == "full" else "asked"] * 2
    assert_snapshot(f"requests-follow-up-{model}", server.drain_requests())


@pytest.mark.parametrize("style", ["brief", "free"])
def test_biography_requests(run_cli, server, style):
    inputs.write_biographies()
    run_cli(
        *("bench", "--json", "--bios", 2, "--data-dir", "data", "--rounds", 2, "--style", style),
        *("--lineup", inputs.write_lineup(server), "--judge", f"{server.url}#judge"),
        *("--methods", "debate,merged"),
    )
    assert_snapshot(f"requests-biography-{style}", summarize_run(server))


@pytest.mark.parametrize(("model", "verdict_rule"), [("plain", "majority"), ("full", "weighted")])
def test_tie_breaks(run_cli, server, model, verdict_rule):
    """Two agents tie whenever they disagree with equal confidence."""
    run_cli(
        *("bench", "--json", "--questions", inputs.write_questions(inputs.CHOICE_QUESTIONS)),
        *("--lineup", inputs.write_lineup(server, model), "--agents", 2, "--methods", "vote"),
        *("--verdict", verdict_rule, "--seed", 3),
    )
    votes = {result["question"]: [] for result in read_events("result")}
    for event in read_events("turn"):
        votes[event["turn"]["key"][0]].append(event["turn"]["answer"])
    assert sum(len(set(answers)) == 2 for answers in votes.values()) >= 4
    winners = {
        result["question"]: [*votes[result["question"]], result["verdicts"][0]["answer"]]
        for result in read_events("result")
    }
    assert_snapshot(f"tie-breaks-{verdict_rule}", winners)


def test_choice_shuffles(run_cli, server):
    run_cli(
        *("bench", "--json", "--questions", inputs.write_questions(inputs.CHOICE_QUESTIONS[:3])),
        *("--lineup", inputs.write_lineup(server), "--methods", "direct"),
        *("--shuffle-choices", "--repeats", 2, "--seed", 5),
    )
    assert_snapshot("choice-shuffles", read_events("question"))


@pytest.mark.parametrize("task", ["mmlu", "gsm8k", "bios"])
def test_question_sampling(run_cli, server, task):
    """The files have the formats of the public datasets, with synthetic rows."""
    indices = range(20)
    mmlu_rows = "".join(f"Which key opens gate {index}?,w,x,y,z,B\n" for index in indices)
    problems = [{"question": f"How many is {n}?", "answer": f"#### {n}"} for n in indices]
    files = {
        "mmlu/test/anatomy_test.csv": mmlu_rows,
        "mmlu/test/astronomy_test.csv": mmlu_rows.replace("gate", "door"),
        "gsm8k/test.jsonl": "".join(json.dumps(problem) + "\n" for problem in problems),
        "biographies/article.json": json.dumps({f"Person {n}": "- Lived." for n in indices}),
    }
    for name, text in files.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text(text)
    run_cli(
        *("bench", "--json", f"--{task}", 5, "--data-dir", "data", "--seed", 9),
        *("--lineup", inputs.write_lineup(server), "--methods", "single"),
    )
    question_ids = [event["question"]["id"] for event in read_events("question")]
    assert_snapshot(f"question-draws-{task}", question_ids)
