"""Selection of the API key by origin, and its absence from logs and error messages."""

import pytest

from arena.engines.server.address import ServerAddress
from arena.runlog.store import find_run

API_KEY = "sk-0123456789"


def test_api_key_is_sent_only_to_matching_origin(benchmark_runner, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", API_KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {API_KEY}")
    monkeypatch.setenv("NEAR_API_KEY", API_KEY)
    monkeypatch.setenv("NEAR_BASE_URL", f"http://127.0.0.1:{server.server_port + 1}/v1")
    assert benchmark_runner().code == 0
    assert API_KEY not in str(server.requests)
    monkeypatch.setenv("NEAR_BASE_URL", server.url)
    assert benchmark_runner().code == 0
    assert server.requests[-1][1]["Authorization"] == f"Bearer {API_KEY}"
    assert API_KEY not in find_run("last").read_text()


# A request that gets status 400 is sent once more, without chat_template_kwargs.
@pytest.mark.parametrize(
    ("status", "message", "request_count"),
    [(401, "rejected the API key", 1), (400, "bad [key]", 2)],
)
def test_api_key_is_redacted_from_errors(
    benchmark_runner, server, monkeypatch, status, message, request_count
):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.fault, server.error_message = lambda body: status, f"bad {API_KEY}"
    result = benchmark_runner()
    assert (result.code, len(server.requests)) == (2, request_count)
    assert message in result.err
    assert API_KEY not in result.err


@pytest.mark.parametrize(
    "url_template", ["http://u:{key}@{host}/v1", "http://{host}/?k={key}", "ftp://{host}/{key}"]
)
def test_url_that_may_contain_api_key_is_rejected_without_echo(arena, server, url_template):
    url = url_template.format(key=API_KEY, host=f"127.0.0.1:{server.server_port}")
    result = arena("debate", "Why?", "--model", url)
    assert result.code == 2
    assert API_KEY not in result.err


def test_openai_api_key_defaults_to_openai_origin(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    urls = ("https://api.openai.com/v1#m", "http://api.openai.com/v1", "https://api-openai.com/v1")
    assert [ServerAddress.parse(url).api_key for url in urls] == [API_KEY, "", ""]


@pytest.mark.parametrize("base_url", ["http://127.0.0.1:8000/v1", "http://127.0.0.1:8000"])
def test_chat_completions_suffix_is_removed(base_url):
    assert ServerAddress.parse(f"{base_url}/chat/completions/#m") == ServerAddress(base_url, "m")
