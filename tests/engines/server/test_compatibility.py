"""Servers that deviate from OpenAI's API, through the CLI on a mock server."""

import json

import pytest

from arena.runlog.store import find_run, read_events
from tests.mock_server import Response, create_chunk, create_stream

REPLY = "So the answer is (B)."


def create_json_response(body, status=200):
    return Response([json.dumps(body)], status, "application/json")


def create_rejection(message):
    return create_json_response([{"error": {"code": 400, "message": message}}], 400)


def assert_all_correct(result):
    assert result.code == 0, result.err
    assert json.loads(result.out)["methods"]["single"]["correct"] == 2


@pytest.mark.parametrize(
    "response",
    [
        *(
            create_stream(create_chunk(content=REPLY), create_chunk(reason), "[DONE]")
            for reason in ("eos_token", "end_turn", "STOP", None)
        ),
        create_stream(create_chunk(reasoning_content=REPLY), create_chunk("stop", content="")),
        create_stream(create_chunk("stop", content=[{"type": "text", "text": REPLY}])),
        create_json_response({"choices": [{"message": {"content": REPLY}}]}),
        Response([f"data:{json.dumps(create_chunk(content=REPLY))}\r\n\r\n", "data: [DONE]"]),
    ],
)
def test_response_variant_yields_the_stated_answer(benchmark_runner, server, response):
    server.fault = lambda body: response
    assert_all_correct(benchmark_runner())
    turns = [event.turn for event in read_events(find_run("last")) if event.type == "turn"]
    assert {(turn.text, turn.answer_source) for turn in turns} == {(REPLY, "stated")}


@pytest.mark.parametrize("key", ["seed", "stream_options"])
def test_only_the_rejected_key_is_omitted(benchmark_runner, server, key):
    rejection = create_rejection(f'Unknown name "{key}": Cannot find field.')
    server.fault = lambda body: rejection if key in body else None
    assert_all_correct(benchmark_runner())
    optional_keys = {"seed", "stream_options", "chat_template_kwargs"}
    assert optional_keys - set(server.requests[-1][2]) == {key}


def test_rejected_system_prompt_is_moved_to_the_user_message(arena, server, tmp_path):
    rejection = create_rejection("System role not supported")
    server.fault = lambda body: rejection if body["messages"][0]["role"] == "system" else None
    personas = "[{id: a, prompt: Be kind.}, {id: b, prompt: Be kind.}]"
    (path := tmp_path / "l.yaml").write_text(f"model: {server.url}\npersonas: {personas}")
    assert arena("debate", "Why?\nA) x\nB) y", "--lineup", path, "--rounds", 1).code == 0
    assert any(
        "Be kind." in (content := body["messages"][0]["content"]) and "Why?" in content
        for _, _, body in server.requests
    )


def test_reasoning_model_that_rejects_one_token_and_logprobs_runs(benchmark_runner, server):
    def reject_unsupported(body):
        if "max_tokens" in body:
            return create_rejection("'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if body["max_completion_tokens"] == 1:
            return create_rejection("max_tokens or model output limit was reached.")
        return 403 if "logprobs" in body else None

    server.fault = reject_unsupported
    assert_all_correct(benchmark_runner())


def test_error_in_json_list_is_shown_as_its_message(benchmark_runner, server):
    server.fault = lambda body: create_rejection("Bad region.")
    assert "HTTP 400: Bad region." in benchmark_runner().err


@pytest.mark.parametrize("status", [403, 500])
def test_named_model_runs_without_model_listing(benchmark_runner, server, status):
    server.models_status = status
    assert f"HTTP {status}" in " ".join(benchmark_runner().err.split())
    server.url += "#mock"
    assert_all_correct(benchmark_runner())
