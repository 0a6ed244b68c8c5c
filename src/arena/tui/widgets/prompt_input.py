"""The text input for questions and user messages, with its history."""

from collections import deque

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widgets import TextArea

from arena.schema.question import validate_question_length
from arena.system.errors import InputError
from arena.system.text import sanitize_text

HISTORY_LENGTH = 100


class PromptInput(TextArea):
    DEFAULT_CSS = """
    PromptInput, PromptInput:focus {
        height: auto;
        max-height: 8;
        padding: 0 1;
        background: $background;
        border: round $foreground 25%;
        border-title-color: $foreground;
        border-subtitle-color: $foreground-muted;
        scrollbar-size-vertical: 1;
    }
    PromptInput:focus { border: round $primary; }
    PromptInput.-joining, PromptInput.-joining:focus { border: round $accent; }
    """
    HELP_TITLE = "While typing"
    BINDINGS = [
        Binding("ctrl+j,shift+enter,alt+enter", "insert_newline", tooltip="New line", show=False),
        Binding("up", "cursor_up", tooltip="Earlier questions", show=False),
    ]

    class Submitted(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self) -> None:
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False
        self.input_history: deque[str] = deque(maxlen=HISTORY_LENGTH)  # newest first
        self._border_labels = Content(), Content()
        self._history_index = -1  # -1 for the text that is not from the history
        # By history index, so that navigating the history preserves edits.
        self._edited_entries: dict[int, str] = {}

    def add_to_history(self, text: str) -> None:
        unsent_text = self._edited_entries.get(-1, "") if self._history_index >= 0 else ""
        for entry in filter(None, (unsent_text, sanitize_text(text))):
            if entry in self.input_history:
                self.input_history.remove(entry)
            self.input_history.appendleft(entry)
        self._history_index, self._edited_entries = -1, {}

    def append_oldest_entry(self, text: str) -> bool:
        """Append `text` as the oldest entry. Return False for a duplicate or a full history."""
        can_append = (
            sanitize_text(text) not in self.input_history
            and len(self.input_history) < HISTORY_LENGTH
        )
        if can_append:
            self.input_history.append(sanitize_text(text))
        return can_append

    def set_border_labels(self, title: Content, subtitle: Content) -> None:
        if not all(map(Content.is_same, (title, subtitle), self._border_labels, strict=True)):
            self._border_labels = self.border_title, self.border_subtitle = title, subtitle

    def set_text(self, text: str) -> None:
        self.text = sanitize_text(text)
        self.move_cursor(self.document.end)

    async def _on_paste(self, event: events.Paste) -> None:
        # TextArea's own handler runs next. It would render escape sequences unsanitized, and take
        # minutes to wrap a paste of several megabytes.
        try:
            validate_question_length(len(self.text) - len(self.selected_text) + len(event.text))
        except InputError as error:
            event.stop()
            event.prevent_default()
            self.notify(f"{error.message} Nothing was pasted.", severity="error")
        else:
            event.text = sanitize_text(event.text.replace("\r\n", "\n").replace("\r", "\n"))

    async def _on_key(self, event: events.Key) -> None:
        # Not bindings: a binding is resolved before earlier keystrokes have reached the widget.
        if event.key == "enter":
            self.post_message(self.Submitted(self.text))
            self.clear()
        elif event.character == "?" and not self.text:  # no question starts with "?"
            await self.app.run_action("show_help")
        else:
            return
        event.stop()
        event.prevent_default()

    def action_insert_newline(self) -> None:
        self.insert("\n")

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self.navigator.is_first_wrapped_line(self.cursor_location):
            super().action_cursor_up(select)
        elif self._history_index + 1 < len(self.input_history):
            self._show_history_entry(self._history_index + 1)
            self.move_cursor((0, 0))

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self.navigator.is_last_wrapped_line(self.cursor_location):
            super().action_cursor_down(select)
        elif self._history_index >= 0:
            self._show_history_entry(self._history_index - 1)

    def _show_history_entry(self, index: int) -> None:
        self._edited_entries[self._history_index] = self.text
        self._history_index = index
        self.set_text(
            self._edited_entries[index]
            if index in self._edited_entries
            else self.input_history[index]
        )
