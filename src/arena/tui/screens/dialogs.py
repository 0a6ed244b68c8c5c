"""Modal dialogs for a choice, an error and a form."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from arena.system.errors import ArenaError, to_arena_error
from arena.tui.plain_content import to_plain_content, to_single_line
from arena.tui.widgets.form import Field, Form


class Dialog(ModalScreen[str | None]):
    """Dismissed with the `options` key of the pressed button, or with None."""

    CSS_PATH = "dialogs.tcss"
    SCOPED_CSS = False
    BINDINGS = [
        Binding("escape", "dismiss", "Close"),
        Binding("left,up", "app.focus_previous", show=False),
        Binding("right,down", "app.focus_next", show=False),
    ]

    def __init__(self, title: str, options: Mapping[str, str]) -> None:
        super().__init__()
        self._title = title
        self._options = options

    def compose_body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as container:
            container.border_title = to_single_line(self._title)
            yield from self.compose_body()
            with Horizontal(classes="buttons"):
                for key, label in self._options.items():
                    yield Button(label, name=key, compact=True)

    @on(Button.Pressed)
    def _handle_button(self, event: Button.Pressed) -> None:
        self.select_option(event.button.name or None)

    def select_option(self, key: str | None) -> None:
        self.dismiss(key)


class ChoiceDialog(Dialog):
    AUTO_FOCUS = "Button"

    def __init__(self, title: str, message: str | Content, options: Mapping[str, str]) -> None:
        super().__init__(title, options)
        self.message = to_plain_content(message) if isinstance(message, str) else message

    def compose_body(self) -> ComposeResult:
        yield VerticalScroll(Static(self.message), classes="message", can_focus=False)


class ErrorDialog(ChoiceDialog):
    def __init__(self, error: ArenaError) -> None:
        super().__init__("That did not work", format_error(error), {"": "OK"})


class FormDialog(Dialog):
    """Stays open and keeps its field values until `on_submit` returns without raising."""

    AUTO_FOCUS = "Input, Select"

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        submit_label: str,
        on_submit: Callable[[Form], Awaitable[None]],
        note: str = "",
    ) -> None:
        super().__init__(title, {"submit": submit_label, "": "Cancel"})
        self.form = Form(fields)
        self.note = Static(to_plain_content(note, "$foreground-muted"), classes="note")
        self.note.display = bool(note)
        self._on_submit = on_submit

    def compose_body(self) -> ComposeResult:
        yield self.form
        yield self.note

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.select_option("submit")

    def select_option(self, key: str | None) -> None:
        if not key:
            self.dismiss(None)
        elif not self.has_class("-busy"):
            self.add_class("-busy")
            self._submit_form()

    @work
    async def _submit_form(self) -> None:
        self.note.display = True
        self.note.update(to_plain_content("Working…", "$foreground-muted"))
        try:
            await self._on_submit(self.form)
        except Exception as error:
            self.note.update(format_error(to_arena_error(error)))
            self.remove_class("-busy")
        else:
            self.add_class("-done")
            self.on_screen_resume()

    def on_screen_resume(self) -> None:
        """Dismiss a submitted form once it is the top screen, as `dismiss` requires."""
        if self.has_class("-done") and self.is_active:
            self.remove_class("-done")
            self.dismiss("submit")


def format_error(error: ArenaError) -> Content:
    message = to_plain_content(error.message, "bold $text-error")
    return message + to_plain_content(f"\n{error.hint}") if error.hint else message
