"""Listing and searching the saved debates."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from arena.runlog.events import RunStarted
from arena.runlog.store import list_runs, load_state, read_run_header
from arena.runlog.transcript import Transcript, format_question
from arena.system.errors import InputError


@dataclass(frozen=True)
class SavedDebate:
    path: Path
    size_bytes: int  # of the log when it was read; a log is append-only, so this detects changes
    header: RunStarted
    transcript: Transcript

    def matches_query(self, query: str) -> bool:
        """Return whether the debate contains every word of `query`, ignoring case."""
        return all(word in self._search_text for word in query.casefold().split())

    @cached_property
    def _search_text(self) -> str:
        question_state, lineup = self.transcript.question_state, self.header.lineup
        texts = [
            self.header.run_id,
            lineup.name,
            lineup.model,
            format_question(question_state.question),
            *(turn.text for turn in question_state.turns.values()),
            *question_state.user_messages.values(),
        ]
        return "\n".join(texts).casefold()


def iter_saved_debates(cached_debates: Iterable[SavedDebate] = ()) -> Iterator[SavedDebate]:
    """Yield the newest first. Skip benchmarks, debates without turns and corrupt logs.

    An entry of `cached_debates` is reused if the size of its log is unchanged.
    """
    cache = {(debate.path, debate.size_bytes): debate for debate in cached_debates}
    for path in list_runs():
        with suppress(InputError, OSError):
            size_bytes = path.stat().st_size
            if debate := cache.get((path, size_bytes)) or _load_debate(path, size_bytes):
                yield debate


def _load_debate(path: Path, size_bytes: int) -> SavedDebate | None:
    if read_run_header(path).task != "debate":
        return None
    state = load_state(path)
    for question_state in state.question_states.values():
        if question_state.turns:
            transcript = Transcript(state.header.lineup, question_state)
            return SavedDebate(path, size_bytes, state.header, transcript)
    return None
