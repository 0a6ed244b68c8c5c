"""Factories of the events and logs of live debates."""

from datetime import datetime

from arena.config.lineups import load_lineup
from arena.config.settings import Settings
from arena.runlog.events import QuestionAdded, RunStarted, TurnFinished
from arena.runlog.store import LogWriter, create_run_path
from arena.schema.question import Question
from arena.schema.turn import Turn, TurnKey


def create_header(task="debate"):
    return RunStarted(
        run_id="run",
        created=datetime(2027, 1, 1),
        task=task,
        methods=("debate", "single"),
        settings=Settings(),
        lineup=load_lineup("hmd-prompted"),
        templates={},
        weight_digests={},
        versions={},
        device="",
        question_count=1,
    )


def create_turn_event(text, elapsed_seconds, round=1, question_id="q"):
    """The turn's duration is 2 seconds."""
    turn = Turn(key=TurnKey(question_id, "doctor", round), text=text, seconds=2)
    return TurnFinished(turn=turn, elapsed_seconds=elapsed_seconds)


def write_log(*events, task="debate", question_ids=("q",)):
    questions = [Question(id=id, text=f"About {id}?") for id in question_ids]
    question_events = [QuestionAdded(question=question) for question in questions]
    path = create_run_path()
    LogWriter(path, [create_header(task), *question_events, *events]).close()
    return path
