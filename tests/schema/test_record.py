"""Field aliases, which keep the keys of stored events independent of their attribute names."""

import pytest

from arena.runlog.events import UserMessageAdded

EVENT = UserMessageAdded(question_id="q", after_round=1, text="Why?")


def test_model_copy_updates_by_field_name_and_serializes_by_alias():
    copy = EVENT.model_copy(update={"question_id": "other"})
    assert copy.model_dump() == EVENT.model_dump() | {"question": "other"}


@pytest.mark.parametrize("key", ["question", "unknown"])
def test_model_copy_rejects_an_alias_or_unknown_name(key):
    with pytest.raises(AttributeError, match=f"UserMessageAdded has no field '{key}'"):
        EVENT.model_copy(update={"text": "", key: "other"})
