"""Widgets for a running build: its step list and its loss curves."""

from textual.content import Content
from textual_plot import HiResMode

from arena.builds.state import BuildState, StepState
from arena.tui.plain_content import (
    format_clock_time,
    render_progress_bar,
    to_plain_content,
    to_single_line,
)
from arena.tui.widgets.lines import ParagraphView
from arena.tui.widgets.plot import Plot

_STATUS_SYMBOLS = {
    "waiting": ("○", "$foreground-muted"),
    "running": ("▶", "$text-primary"),
    "done": ("✓", "$text-success"),
    "skipped": ("✓", "$text-success"),
    "failed": ("✗", "$text-error"),
}
_METRIC_LABELS = {"held_out_after": "held-out loss", "perplexity": "perplexity"}


class StepList(ParagraphView):
    def show_build(self, state: BuildState, is_running: bool) -> None:
        self.set_paragraphs(
            [line for step in state.steps.values() for line in _format_step(step, is_running)]
        )
        if is_running and state.current_step and not self.has_focus:
            row_index = list(state.steps.values()).index(state.current_step)
            self.scroll_to(y=row_index - 2, animate=False)


def _format_step(step: StepState, is_running: bool) -> list[Content]:
    plan = step.plan
    symbol, color = _STATUS_SYMBOLS[
        "skipped" if plan.is_done and step.status == "waiting" else step.status
    ]
    details = []
    if step.status == "running" and not is_running:
        symbol, color, details = "■", "$text-warning", ["stopped"]
    elif step.status == "done":
        details = [format_clock_time(step.seconds)]
        details += [
            f"{name} {step.metrics[key]:.2f}"
            for key, name in _METRIC_LABELS.items()
            if key in step.metrics
        ]
    elif step.status == "skipped" or plan.is_done:
        details = ["up to date"]
    elif step.status == "waiting":
        requirements = {"disk": plan.disk_bytes, "memory": plan.memory_bytes}
        details = [
            f"{size / 1e9:.1f} GB {name}"
            for name, size in requirements.items()
            if size and size > 5e7
        ]
    title = to_single_line(plan.title, "bold" if step.status == "running" else "")
    lines = [
        Content.assemble(
            (f"{symbol} ", color),
            title,
            "  ",
            to_single_line(" · ".join(details), "$foreground-muted"),
        )
    ]
    if step.status == "running" and is_running:
        parts = [] if step.fraction is None else [render_progress_bar(step.fraction, 12)]
        if step.remaining_seconds is not None:
            parts.append(to_plain_content(f"{format_clock_time(step.remaining_seconds)} left"))
        lines.append(
            "  " + Content(" ").join([*parts, to_single_line(step.text, "$foreground-muted")])
        )
    return lines


class LossCurves(Plot):
    """Plots each persona's training loss as a line, and its validation losses as diamonds."""

    _point_count = 0

    def __init__(self, classes: str) -> None:
        super().__init__(classes, "Loss by update")

    def show_build(self, state: BuildState) -> None:
        training_steps = [
            step for step_id, step in state.steps.items() if step_id.startswith("train-")
        ]
        point_count = sum(len(step.losses) + len(step.validation_losses) for step in training_steps)
        self.display = bool(point_count)
        if point_count == self._point_count:
            return
        self._point_count = point_count
        self.clear()
        if all_points := [
            point
            for step in training_steps
            for point in (*step.losses.items(), *step.validation_losses.items())
        ]:
            self.fit_axes(all_points)
        legend = []
        for index, step in enumerate(training_steps):
            color = self.app.theme_variables[f"agent-{index}"]
            if losses := step.losses:
                self.plot([*losses], [*losses.values()], color, HiResMode.BRAILLE)
                name = step.plan.id.removeprefix("train-")
                legend.append(to_single_line(f"{name} {losses[max(losses)]:.2f}", color))
            if validation_losses := step.validation_losses:
                self.scatter([*validation_losses], [*validation_losses.values()], "◆", color)
        self.border_subtitle = Content("  ").join([*legend, to_plain_content("◆ held out")])
