import pytest

from arena.runlog.events import QuestionFinished, UserMessageAdded
from arena.runlog.replay import Player, load_recording
from arena.runlog.store import load_state
from arena.system.errors import InputError
from tests.runlog.factories import create_turn_event, write_log

UNSPACED_TEXT = "漢字" * 20 + " \n end "


@pytest.fixture
def log_path():
    return write_log(
        create_turn_event("one two three", elapsed_seconds=12),
        UserMessageAdded(question_id="q", after_round=1, text="Really?"),
        create_turn_event(UNSPACED_TEXT, elapsed_seconds=600, round=2),
        QuestionFinished(question_id="q", elapsed_seconds=600),
    )


def test_text_deltas_are_spread_over_the_turn_duration(log_path):
    player = Player(load_recording(log_path))
    player.advance(1)
    assert list(player.transcript.question_state.partial_texts.values()) == ["one two"]


def test_only_idle_time_is_shortened(log_path):
    player = Player(load_recording(log_path))
    assert player.duration == pytest.approx(2 + 1 + 2)
    player.advance(4.99)
    assert list(player.transcript.question_state.partial_texts.values()) == [UNSPACED_TEXT]
    player.advance(1)
    assert player.is_finished
    assert player.transcript.question_state == load_state(log_path).question_states["q"]


def test_step_and_step_back_move_by_one_logged_event(log_path):
    player = Player(load_recording(log_path))
    for _ in range(3):
        player.step()
    assert len(player.transcript.question_state.turns) == 2
    player.step_back()
    assert len(player.transcript.question_state.turns) == 1
    assert player.transcript.question_state.user_messages


def test_load_recording_rejects_question_without_turns():
    path = write_log(
        create_turn_event("b", 3, question_id="b"),
        create_turn_event("a", 4, question_id="a"),
        question_ids="abc",
    )
    assert load_recording(path).question_ids == ("a", "b")
    assert load_recording(path, "a").question_event.question.text == "About a?"
    with pytest.raises(InputError, match="has no turns for question 'c'"):
        load_recording(path, "c")
    with pytest.raises(InputError, match="has no turns to replay"):
        load_recording(write_log())


def test_load_recording_selects_turns_by_escaped_or_non_ascii_id():
    ids = ["a", 'a"\\', "é/漢"]
    path = write_log(*(create_turn_event(id, 3, question_id=id) for id in ids), question_ids=ids)
    for id in ids:
        recording = load_recording(path, id)
        assert recording.question_ids == tuple(ids)
        assert recording.events[-1][1] == create_turn_event(id, 3, question_id=id)
