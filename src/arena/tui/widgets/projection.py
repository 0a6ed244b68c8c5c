"""A 2D scatter plot of the questions' hidden states, with a color and a marker per model."""

from itertools import cycle

from textual.content import Content

from arena.embeddings.report import BASE_AGENT_ID, EmbeddingReport
from arena.tui.plain_content import to_single_line
from arena.tui.widgets.plot import Plot

_MARKERS = "●▲■◆▼○△□◇▽"


class Projection(Plot):
    def __init__(self, classes: str) -> None:
        super().__init__(classes, "Questions by model")
        self.visible = False  # until it has points

    def show_report(self, report: EmbeddingReport) -> None:
        self.visible = True
        self.clear()
        self.fit_axes([point for points in report.projection.values() for point in points])
        legend = []
        for index, (marker, model) in enumerate(zip(cycle(_MARKERS), report.projection), -1):
            color_suffix = (
                "judge"
                if model == BASE_AGENT_ID
                else "baseline"
                if model in report.merges
                else index
            )
            color = self.app.theme_variables[f"agent-{color_suffix}"]
            x_values, y_values = zip(*report.projection[model], strict=True)
            self.scatter(x_values, y_values, marker, color)
            legend.append(to_single_line(f"{marker} {model}", color))
        explained_variance = sum(report.projection_variance)
        self.border_title = (
            f"Questions by model, in two components ({explained_variance:.0%} of the variance)"
        )
        self.border_subtitle = Content("  ").join(legend)
