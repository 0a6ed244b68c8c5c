"""A bar chart of each method's accuracy, with its 95% confidence interval."""

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from arena.reporting.report import BenchmarkReport
from arena.reporting.report_table import format_interval, format_percent
from arena.schema.method_id import MethodId
from arena.stats.score_table import Score
from arena.tui.plain_content import to_plain_content, to_single_line

_METHOD_COLORS = {"debate": "$agent-0", "merged": "$agent-baseline", "solo": "$agent-7"}
_VALUE_WIDTH = 22  # columns


class AccuracyBars(Widget):
    DEFAULT_CSS = "AccuracyBars { height: auto; text-wrap: nowrap; }"
    _report: BenchmarkReport | None = None

    def show_report(self, report: BenchmarkReport | None) -> None:
        self._report = report
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Return one line per method. The default would wrap bars rendered for another width."""
        return len(self._report.methods) if self._report else 0

    def render(self) -> Content:
        scores = self._report.methods if self._report else {}
        label_width = min(max(map(len, scores), default=0), 20) + 1
        bar_width = max(self.size.width - label_width - _VALUE_WIDTH, 10)
        return Content("\n").join(
            Content.assemble(
                to_single_line(method).truncate(label_width - 1, ellipsis=True, pad=True) + " ",
                _render_interval_bar(
                    score, bar_width, _METHOD_COLORS.get(MethodId.parse(method).name, "$primary")
                ),
                to_plain_content(f"{format_percent(score.accuracy):>7}", "bold"),
                to_plain_content(f"{format_interval(score.ci95):>15}", "$foreground-muted"),
            )
            for method, score in scores.items()
        )


def _render_interval_bar(score: Score, width: int, color: str) -> Content:
    if score.accuracy is None or score.ci95 is None:
        return to_plain_content("·" * width, "$foreground 25%")
    lower_column, accuracy_column, upper_column = (
        round(value * (width - 1)) for value in (score.ci95[0], score.accuracy, score.ci95[1])
    )
    return Content.assemble(
        ("━" * lower_column, f"{color} 45%"),
        ("┣".ljust(accuracy_column - lower_column, "━")[: accuracy_column - lower_column], color),
        ("●", color),
        ("┤".rjust(upper_column - accuracy_column, "─")[: upper_column - accuracy_column], color),
        ("·" * (width - 1 - upper_column), "$foreground 25%"),
    )
