"""The base class of the full-size screens, and the interface that they require of the app."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Protocol, cast

from textual.binding import Binding
from textual.screen import Screen

from arena.tui.debate_controller import DebateController

FRAME_SECONDS = 0.1  # rendering a frame takes a core from inference for several milliseconds


class AppServices(Protocol):
    controller: DebateController
    initial_question: str | None

    def show_error(self, error: Exception) -> None: ...

    def catch_errors(self) -> AbstractContextManager[None]:
        """Return a context manager that passes any exception to `show_error`."""

    async def confirm_download(self, models: Iterable[str]) -> bool: ...

    async def action_open_screen(self, mode: str) -> None: ...


class ArenaScreen(Screen[None]):
    """A binding with a tooltip is also listed in the help and in the command palette."""

    _action_states: object = None

    @property
    def arena(self) -> AppServices:
        return cast("AppServices", self.app)

    def show_error(self, error: Exception) -> None:
        self.arena.show_error(error)

    def refresh_footer(self) -> None:
        """Refresh the footer if the enabled actions changed. Each refresh leaks its key widgets."""
        action_states = [
            self.check_action(binding.action, ())
            for binding in Binding.make_bindings(self.BINDINGS)
        ]
        if action_states != self._action_states:
            self._action_states = action_states
            self.refresh_bindings()
