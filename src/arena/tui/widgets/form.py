"""A form with one labeled field per line."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Select

from arena.system.text import sanitize_text
from arena.tui.plain_content import to_single_line


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    value: object = None
    options: Sequence[str] = ()  # empty for a text input
    placeholder: str = ""  # shown while the input is empty


class Form(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    Form { height: auto; }
    Form > Horizontal { height: 1; }
    Form Label { color: $foreground-muted; }
    Form > Horizontal:focus-within > Label { color: $text-primary; text-style: bold; }
    Form Input, Form Select { width: 1fr; }
    Form Input, Form SelectCurrent { background: $panel 60%; }
    Form SelectCurrent Static#label { text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self, fields: Sequence[Field], classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._fields = fields
        self.controls = {field.key: _create_control(field) for field in fields}

    @property
    def values(self) -> dict[str, str]:
        return {key: str(control.value).strip() for key, control in self.controls.items()}

    @property
    def changes(self) -> dict[str, str]:
        values = self.values
        return {
            field.key: values[field.key]
            for field in self._fields
            if values[field.key] != _get_initial_text(field).strip()
        }

    def compose(self) -> ComposeResult:
        label_width = max((len(field.label) for field in self._fields), default=0) + 2
        for field in self._fields:
            label = Label(to_single_line(field.label).pad_right(label_width - len(field.label)))
            yield Horizontal(label, self.controls[field.key])


def _get_initial_text(field: Field) -> str:
    if field.value is None:
        return field.options[0] if field.options else ""
    return sanitize_text(str(field.value))


def _create_control(field: Field) -> Input | Select[str]:
    if not field.options:
        return Input(_get_initial_text(field), field.placeholder, compact=True)
    options = [
        (to_single_line(text), text)
        for text in dict.fromkeys([*field.options, _get_initial_text(field)])
    ]
    return Select(options, value=_get_initial_text(field), allow_blank=False, compact=True)
