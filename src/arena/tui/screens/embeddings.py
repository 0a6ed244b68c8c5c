"""The embeddings screen: the hidden-state analysis of the active lineup."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Footer, Static

from arena.embeddings import EMBEDDING_SETTINGS
from arena.embeddings.report import EmbeddingReport
from arena.embeddings.tables import format_caption, render_tables
from arena.system.errors import InputError
from arena.system.progress import Progress
from arena.tui.plain_content import to_plain_content, to_single_line
from arena.tui.screens.base import ArenaScreen
from arena.tui.screens.dialogs import FormDialog
from arena.tui.status import format_progress
from arena.tui.subprocesses import analyze_embeddings_in_subprocess
from arena.tui.task_runner import LatestTaskRunner
from arena.tui.widgets.form import Field, Form
from arena.tui.widgets.lines import Readout
from arena.tui.widgets.projection import Projection
from arena.tui.widgets.top_bar import TopBar

_PLACEHOLDER = "Press n to compare the hidden states of the base, the personas and their merge."
_FORM_NOTE = (
    "This needs torch and the unquantized weights. States are kept, so a second look is quick."
)


class EmbeddingsScreen(ArenaScreen):
    DEFAULT_CSS = """
    EmbeddingsScreen .panel { width: 1fr; }
    EmbeddingsScreen.-tall #tables { padding: 1 2; }
    EmbeddingsScreen > Readout { height: 1; padding: 0 1; }
    /* A narrow terminal shows either the tables or the projection. */
    EmbeddingsScreen.-narrow Projection { display: none; }
    EmbeddingsScreen.-narrow.-projection #tables { display: none; }
    EmbeddingsScreen.-narrow.-projection Projection { display: block; }
    """
    AUTO_FOCUS = "#tables"
    BINDINGS = [
        Binding(
            "escape", "stop_analysis", "Stop", tooltip="Stop; the models that are done are kept"
        ),
        Binding("n", "start_analysis", "Analyze", tooltip="Compare the lineup's hidden states"),
        Binding(
            "m",
            "toggle_projection",
            "Map",
            tooltip="The map of the questions, or back to the tables",
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.report: EmbeddingReport | None = None
        self.tables = Static(to_plain_content(_PLACEHOLDER, "italic $foreground-muted"))
        self.status_line = Readout()
        self.analysis_runner = LatestTaskRunner(self.show_error, self._update_status)
        self._progress = Progress("Starting")
        self._form_values = {"task": "sample", "count": "100", "run": ""}

    def compose(self) -> ComposeResult:
        yield TopBar("embeddings")
        with Horizontal():
            yield VerticalScroll(self.tables, id="tables", classes="panel")
            yield Projection("panel")
        yield self.status_line
        yield Footer(compact=True)

    async def on_unmount(self) -> None:
        await self.analysis_runner.stop()

    def on_resize(self) -> None:
        self.call_after_refresh(self.refresh_footer)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "toggle_projection":
            return self.report is not None and self.has_class("-narrow")
        return {
            "stop_analysis": self.analysis_runner.is_running,
            "start_analysis": not self.analysis_runner.is_running,
        }.get(action, True)

    def action_start_analysis(self) -> None:
        async def submit_form(form: Form) -> None:
            values = form.values
            if values["task"] != "sample" and not values["count"].isdecimal():
                raise InputError(f"'How many' must be an integer, got '{values['count']}'.")
            self._form_values = values
            self.analysis_runner.start(self._run_analysis)

        fields = [
            Field("task", "Questions", self._form_values["task"], ["sample", "mmlu", "gsm8k"]),
            Field("count", "How many", self._form_values["count"], placeholder="of MMLU or GSM8K"),
            Field(
                "run", "Accuracy from", self._form_values["run"], placeholder="a run's id, or last"
            ),
        ]
        self.app.push_screen(FormDialog("Embeddings", fields, "Start", submit_form, _FORM_NOTE))

    def action_stop_analysis(self) -> None:
        self.analysis_runner.cancel()

    def action_toggle_projection(self) -> None:
        self.toggle_class("-projection")
        self.set_focus(None if self.has_class("-projection") else self.query_one("#tables"))

    async def _run_analysis(self) -> None:
        lineup = self.arena.controller.lineup
        if lineup and not await self.arena.confirm_download(agent.model for agent in lineup.agents):
            return
        self._show_progress(Progress("Starting"))
        report = await analyze_embeddings_in_subprocess(self._get_options(), self._show_progress)
        self._show_report(report)

    def _get_options(self) -> dict[str, object]:
        settings = self.arena.controller.settings.model_dump(
            mode="json", include=set(EMBEDDING_SETTINGS), exclude_none=True
        )
        task, count, run_id = (self._form_values[key] for key in ("task", "count", "run"))
        selection = {"sample": True} if task == "sample" else {task: int(count)}
        return {**settings, **selection, "run": run_id or None}

    def _show_progress(self, progress: Progress) -> None:
        self._progress = progress
        self._update_status()

    def _show_report(self, report: EmbeddingReport) -> None:
        self.report = report
        self.tables.update(render_tables(report))
        self.query_one(Projection).show_report(report)

    def _update_status(self) -> None:
        if not self.is_attached:
            return
        if self.analysis_runner.is_running:
            self.status_line.set_lines(format_progress(self._progress))
        else:
            self.status_line.set_lines(
                to_single_line(
                    format_caption(self.report) if self.report else "", "$foreground-muted"
                )
            )
        self.refresh_footer()
