"""A table with row selection, whose cells are never parsed as markup."""

from collections.abc import Iterable, Sequence

from rich.style import Style as RichStyle
from rich.text import Text
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import DataTable

from arena.tui.plain_content import to_single_line

Cell = str | Content


class Table(DataTable[Text]):
    class Resized(Message):
        pass

    def __init__(self, classes: str | None = None, is_compact: bool = False) -> None:
        super().__init__(
            cursor_type="row", cursor_foreground_priority="renderable", classes=classes
        )
        self.cell_padding = int(not is_compact)
        self._last_width = 0
        self._cell_suffix = " " * is_compact

    def on_resize(self) -> None:
        if self.size.width != self._last_width:
            self._last_width = self.size.width
            self.post_message(self.Resized())

    def set_rows(self, column_labels: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Replace all columns and rows, preserving the cursor row and the scroll offset."""
        cursor_row, scroll_offset = self.cursor_row, self.scroll_y
        self.clear(columns=True)
        self.add_columns(*map(self._to_rich_text, column_labels))
        self.add_rows([self._to_rich_text(cell) for cell in cells] for cells in rows)
        self.move_cursor(row=cursor_row, scroll=False)
        self.call_after_refresh(self.scroll_to, y=scroll_offset, animate=False)

    def _to_rich_text(self, cell: Cell) -> Text:
        """Convert `cell` to the Rich text that DataTable requires, resolving theme variables."""
        content = to_single_line(cell) if isinstance(cell, str) else cell
        text = Text(content.plain + self._cell_suffix, no_wrap=True, end="")
        for start, end, style in content.spans:
            parsed_style = (
                style if isinstance(style, Style) else self.app.stylesheet.parse_style(style)
            )
            color = (self.visual_style + parsed_style).rich_style.color
            text.stylize(RichStyle(color=color, bold=parsed_style.bold), start, end)
        return text
