"""The mixer: a slider for each adapter's weight in the merged model."""

from collections.abc import Mapping

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from arena.schema.agent import Lineup
from arena.tui.plain_content import render_progress_bar, to_plain_content, to_single_line

STEP_SIZE = 0.05
_LABEL_WIDTH = 14  # columns
_VALUE_WIDTH = 5  # columns


class Slider(Widget, can_focus=True):
    DEFAULT_CSS = """
    Slider { height: 1; text-wrap: nowrap; }
    Slider:focus { background: $panel; text-style: bold; }
    """
    ALLOW_SELECT = False
    BINDINGS = [
        Binding("left", "adjust_value(-1)", "Less", show=False),
        Binding("right", "adjust_value(1)", "Mix", key_display="←→"),
        Binding("home", "adjust_value(-1000)", "None", show=False),
        Binding("end", "adjust_value(1000)", "All", show=False),
        Binding("up", "app.focus_previous", "Previous", show=False),
        Binding("down", "app.focus_next", "Next", show=False),
    ]

    class Moved(Message):
        pass

    def __init__(self, adapter: str, value: float, color: str) -> None:
        super().__init__()
        self.adapter = adapter
        self.value = self.initial_value = value
        self._color = color
        self._minimum, self._maximum = min(value, 0.0), max(value, 1.0)

    @property
    def _bar_width(self) -> int:
        return max(self.size.width - _LABEL_WIDTH - _VALUE_WIDTH - 1, 1)

    def render(self) -> Content:
        fraction = (self.value - self._minimum) / (self._maximum - self._minimum)
        bar = render_progress_bar(fraction, self._bar_width, self._color)
        handle_column = round(fraction * self._bar_width)
        label = to_single_line(self.adapter, self._color).truncate(
            _LABEL_WIDTH - 1, ellipsis=True, pad=True
        )
        handle = to_plain_content("◆" if self.has_focus else "●", self._color)
        return Content.assemble(
            label, " ", bar[:handle_column], handle, bar[handle_column:], f"{self.value:5.2f}"
        )

    def set_value(self, value: float) -> None:
        value = min(max(value, self._minimum), self._maximum)
        if value != self.value:
            self.value = value
            self.refresh()
            self.post_message(self.Moved())

    def action_adjust_value(self, step_count: int) -> None:
        self._set_rounded_value(self.value + step_count * STEP_SIZE)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x >= _LABEL_WIDTH:
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if self.app.mouse_captured is self:
            self._set_rounded_value(
                self._minimum
                + (event.x - _LABEL_WIDTH) / self._bar_width * (self._maximum - self._minimum)
            )

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _set_rounded_value(self, value: float) -> None:
        self.set_value(round(round(value / STEP_SIZE) * STEP_SIZE, 2))


class Mixer(Vertical):
    DEFAULT_CSS = "Mixer { height: auto; margin: 1 1 0 0; }"
    HELP_TITLE = "In the mixer, where ← and → move a slider"
    BINDINGS = [
        Binding("r", "reset_weights", "Reset", tooltip="Go back to the lineup's own mix"),
        Binding("b", "screen.benchmark_weights", "Bench", tooltip="Bench this mix"),
        Binding("s", "screen.save_weights", "Save", tooltip="Save this mix as a recipe"),
        # The screen's bindings, repeated to hide them: they overflow the footer at 80 columns.
        Binding("ctrl+t", "screen.join_debate", show=False),
        Binding("ctrl+r", "screen.continue_debate", show=False),
        Binding("ctrl+l", "screen.focus_mixer", show=False),
    ]

    def __init__(self, lineup: Lineup) -> None:
        super().__init__()
        weights = lineup.baseline_agent.adapters
        uniform_weight = (
            1 / len(lineup.adapters) if lineup.merges and not weights and lineup.adapters else 0.0
        )
        self.sliders = [
            Slider(agent.id, weights.get(agent.id, uniform_weight), f"$agent-{index}")
            for index, agent in enumerate(lineup.debaters)
            if agent.id in agent.adapters and agent.model == lineup.model
        ]

    @property
    def adapter_weights(self) -> Mapping[str, float]:
        return {slider.adapter: slider.value for slider in self.sliders}

    def compose(self) -> ComposeResult:
        yield from self.sliders

    def reset_silently(self) -> None:
        """Restore the lineup's weights without posting Slider.Moved, which regenerates a reply."""
        for slider in self.sliders:
            with slider.prevent(Slider.Moved):
                slider.set_value(slider.initial_value)

    def action_reset_weights(self) -> None:
        for slider in self.sliders:
            slider.set_value(slider.initial_value)
