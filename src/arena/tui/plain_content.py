"""Conversion of text to sanitized Content. Textual would parse a plain `str` as markup."""

from textual.app import App
from textual.content import Content

from arena.system.text import sanitize_text


def to_plain_content(text: str, style: str = "") -> Content:
    content = Content(sanitize_text(text))
    return content.stylize(style) if style else content


def to_single_line(text: str, style: str = "") -> Content:
    return to_plain_content(" ".join(text.split()), style)


def format_answer(answer: str | None, target: str | None, style: str = "bold") -> Content:
    """Return `answer` with a color and a ✓ or ✗, or with neither if `target` is None."""
    if target is None:
        return to_single_line(answer or "–", style)
    symbol, color = ("✓", "$text-success") if answer == target else ("✗", "$text-error")
    return to_single_line(f"{answer or '–'} {symbol}", f"{style} {color}")


def render_progress_bar(fraction: float, width: int, style: str = "$primary") -> Content:
    filled_width = round(min(max(fraction, 0), 1) * width)
    return Content.assemble(
        ("━" * filled_width, style), ("─" * (width - filled_width), "$foreground 25%")
    )


def format_clock_time(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole_seconds:02}" if hours else f"{minutes}:{whole_seconds:02}"


def show_notification(app: App[None], text: str) -> None:
    app.notify(sanitize_text(text), markup=False)
