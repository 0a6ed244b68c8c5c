"""The biographies of Du et al. (2023): computer scientists, each with a list of reference facts.

The file states no license, so it is downloaded on first use and not bundled.
"""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from pydantic import TypeAdapter, ValidationError

from arena.datasets.hub import OFFLINE_HINT
from arena.schema.parsing import read_text
from arena.schema.question import Question
from arena.system.atomic_files import write_atomically
from arena.system.errors import ArenaError, InputError
from arena.system.paths import get_data_directory

DATASET_URL = (
    "https://raw.githubusercontent.com/composable-models/llm_multiagent_debate/"
    "9846749350eb917ae5bfaaff4c645fc705b8d3af/biography/article.json"
)
DATASET_SHA256 = "b444dbd9af5992177a4365bdec94c07e40098a7e270fecdce13e078aa5833436"
MAX_FILE_BYTES = 10_000_000
TIMEOUT_SECONDS = 10


def load_biographies(data_dir: Path | str | None = None) -> list[Question]:
    """Return one question per person. Its text is the name with any disambiguation suffix."""
    root_directory = Path(data_dir or get_data_directory() / "data").expanduser()
    path = root_directory / "biographies" / "article.json"
    if not data_dir and not path.exists():
        _download_dataset(path)
    try:
        articles = TypeAdapter(dict[str, str]).validate_json(read_text(path, MAX_FILE_BYTES))
    except ValidationError as error:
        raise InputError(
            f"{path} must be a JSON object that maps each name to its facts."
        ) from error
    return [
        Question(id=f"biographies/test/{row_index}", text=name, facts=facts, subject="biographies")
        for row_index, (name, bullet_list) in enumerate(articles.items())
        if (facts := _parse_facts(bullet_list))
    ]


def _parse_facts(bullet_list: str) -> tuple[str, ...]:
    return tuple(fact for line in bullet_list.splitlines() if (fact := line.lstrip("-•* ").strip()))


def _download_dataset(path: Path) -> None:
    try:
        with urlopen(DATASET_URL, timeout=TIMEOUT_SECONDS) as response:
            data = response.read(MAX_FILE_BYTES)
    except (OSError, HTTPException) as error:
        raise ArenaError(f"Cannot download the biographies: {error}.", OFFLINE_HINT) from error
    if hashlib.sha256(data).hexdigest() != DATASET_SHA256:
        raise ArenaError("The downloaded biographies fail checksum validation.", OFFLINE_HINT)
    write_atomically(path, data)
