import hashlib
import json

import pytest

from arena.datasets import biographies
from arena.datasets.biographies import load_biographies
from arena.system.errors import ArenaError, InputError
from tests.datasets.mock_server import serve_responses

BODY = json.dumps(
    {"Ada Quill (engineer)": "- Born in 1901\n\n-Built looms\n• Wrote a book"}
).encode()


@pytest.fixture
def response_bodies(monkeypatch):
    responses = {"/article.json": BODY}
    with serve_responses(responses) as base_url:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(biographies, "DATASET_URL", f"{base_url}/article.json")
        monkeypatch.setattr(biographies, "DATASET_SHA256", hashlib.sha256(BODY).hexdigest())
        yield responses


def test_dataset_is_downloaded_once(response_bodies):
    [question] = load_biographies()
    assert (question.text, question.kind) == ("Ada Quill (engineer)", "biography")
    assert question.facts == ("Born in 1901", "Built looms", "Wrote a book")
    response_bodies.clear()
    assert load_biographies() == [question]


@pytest.mark.parametrize(("body", "message"), [(None, "404"), (b"<html>Log in", "checksum")])
def test_failed_download_raises_with_hint_and_is_not_cached(response_bodies, body, message):
    response_bodies["/article.json"] = body
    with pytest.raises(ArenaError, match=f"(?s){message}.*--data-dir"):
        load_biographies()
    response_bodies["/article.json"] = BODY
    assert load_biographies()


def test_explicit_data_dir_disables_download(response_bodies, tmp_path):
    with pytest.raises(InputError, match=r"article\.json"):
        load_biographies(tmp_path)


def test_checksum_matches_published_dataset(data_dir):
    data = (data_dir / "biographies" / "article.json").read_bytes()
    assert hashlib.sha256(data).hexdigest() == biographies.DATASET_SHA256
    assert len(load_biographies(data_dir)) == 524
