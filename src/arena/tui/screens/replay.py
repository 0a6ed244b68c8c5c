"""The replay screen: playback of a saved debate."""

import asyncio
import time
from collections import Counter

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Footer

from arena.runlog.replay import Player, Recording, load_recording
from arena.system.text import shorten_reference
from arena.tui.plain_content import format_clock_time, render_progress_bar, to_plain_content
from arena.tui.screens.base import FRAME_SECONDS, ArenaScreen
from arena.tui.screens.export import open_export_dialog
from arena.tui.widgets.debate_view import DebateView
from arena.tui.widgets.lines import Readout
from arena.tui.widgets.top_bar import TopBar

SPEED_RANGE = (1 / 16, 1024)


class ReplayScreen(ArenaScreen):
    DEFAULT_CSS = """
    ReplayScreen > Readout { height: 1; padding: 0 1; background: $surface; }
    ReplayScreen.-tall > Readout { margin-top: 1; }
    """
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "go_back", "Back", tooltip="Leave the recording"),
        Binding("space", "toggle_pause", "Pause", tooltip="Pause, go on, or play again"),
        Binding(
            "right", "step_forward", "Step", key_display="→", tooltip="One turn on", priority=True
        ),
        Binding("left", "step_backward", tooltip="One turn back", priority=True, show=False),
        Binding(
            "plus,equals_sign", "double_speed", "Faster", key_display="+", tooltip="Twice as fast"
        ),
        Binding("minus", "halve_speed", tooltip="Half as fast", show=False),
        Binding("e", "seek_to_end", "End", tooltip="Skip to the end"),
        Binding("n", "show_next_question", "Next", tooltip="The run's next question"),
        Binding("p", "show_previous_question", tooltip="The run's previous question", show=False),
        Binding("ctrl+f", "toggle_zoom", tooltip="Maximize a pane", show=False),
        Binding("ctrl+s", "export_debate", tooltip="Export the debate as Markdown", show=False),
    ]

    def __init__(
        self,
        recording: Recording,
        speed: float = 1,
        is_demo: bool = False,
        start_at_end: bool = False,
    ) -> None:
        super().__init__()
        self.player = Player(recording)
        self.debate_view = DebateView(self.player.transcript.lineup)
        self.speed = speed
        self.is_paused = False
        self._is_demo = is_demo
        self._playback_bar = Readout()
        self._last_tick_time = time.monotonic()
        if start_at_end:
            self.player.advance(self.player.duration)

    def compose(self) -> ComposeResult:
        yield TopBar("replay")
        yield self.debate_view
        yield self._playback_bar
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.set_interval(FRAME_SECONDS, self._advance_playback)

    def on_resize(self) -> None:
        self.call_after_refresh(self._update_view)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (
            action not in ("show_next_question", "show_previous_question")
            or len(self.player.recording.question_ids) > 1
        )

    async def action_go_back(self) -> None:
        if self.debate_view.zoomed_pane:
            self.debate_view.set_zoomed_pane(None)
        elif self.app.current_mode in self.app.MODES:
            self.dismiss()
        elif self._is_demo:
            await self.app.run_action("open_screen('debate')")
        else:
            self.app.exit()

    def action_toggle_pause(self) -> None:
        self.is_paused = not (self.is_paused or self.player.is_finished)
        if self.player.is_finished:
            self.player.rewind()
        self._update_view()

    def action_step_forward(self) -> None:
        self.is_paused = True
        self.player.step()
        self._update_view()

    def action_step_backward(self) -> None:
        self.is_paused = True
        self.player.step_back()
        self._update_view()

    def action_double_speed(self) -> None:
        self.speed = min(self.speed * 2, SPEED_RANGE[1])
        self._update_view()

    def action_halve_speed(self) -> None:
        self.speed = max(self.speed / 2, SPEED_RANGE[0])
        self._update_view()

    def action_seek_to_end(self) -> None:
        self.player.advance(self.player.duration)
        self._update_view()

    def action_show_next_question(self) -> None:
        self._switch_question(1)

    def action_show_previous_question(self) -> None:
        self._switch_question(-1)

    def action_toggle_zoom(self) -> None:
        self.debate_view.toggle_zoom()

    def action_export_debate(self) -> None:
        finished_player = Player(self.player.recording)
        finished_player.advance(finished_player.duration)
        open_export_dialog(self.app, finished_player.recording.header, finished_player.transcript)

    @work(exclusive=True)
    async def _switch_question(self, offset: int) -> None:
        recording = self.player.recording
        index = recording.question_ids.index(recording.question_event.question.id) + offset
        question_id = recording.question_ids[index % len(recording.question_ids)]
        with self.arena.catch_errors():
            self.player = Player(
                await asyncio.to_thread(load_recording, recording.path, question_id)
            )
            self._update_view()

    def _advance_playback(self) -> None:
        now = time.monotonic()
        elapsed_seconds, self._last_tick_time = now - self._last_tick_time, now
        if self.is_active and not (self.is_paused or self.player.is_finished):
            self.player.advance(elapsed_seconds * self.speed)
            self._update_view()

    def _update_view(self) -> None:
        player, recording = self.player, self.player.recording
        header = recording.header
        self.debate_view.show_transcript(player.transcript, header.settings.rounds, Counter())
        self.query_one(TopBar).set_details(
            shorten_reference(header.lineup.model), header.lineup.name, header.run_id
        )
        symbol = "■" if player.is_finished else "‖" if self.is_paused else "▶"
        label = " DEMO RECORDING " if self._is_demo else " RECORDING "
        prefix = (
            to_plain_content(label, "bold reverse $text-accent") + f" {symbol} {self.speed:g}× "
        )
        details = [f"{format_clock_time(player.position)} / {format_clock_time(player.duration)}"]
        if len(recording.question_ids) > 1:
            question_number = recording.question_ids.index(recording.question_event.question.id) + 1
            details.append(f"question {question_number} of {len(recording.question_ids)}")
        elif tokens_per_second := player.transcript.tokens_per_second:
            details.append(f"{tokens_per_second:.1f} tok/s")
        if self.size.width >= 120:
            details.append(header.device)
        suffix = to_plain_content(" " + " · ".join(details), "$foreground-muted")
        bar_width = max(self.size.width - 2 - prefix.cell_length - suffix.cell_length, 0)
        fraction = player.position / player.duration if player.duration else 1
        self._playback_bar.set_lines(
            Content.assemble(prefix, render_progress_bar(fraction, bar_width), suffix)
        )
