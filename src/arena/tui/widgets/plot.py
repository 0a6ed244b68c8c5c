"""The base class of plots, styled with the theme's colors."""

from collections.abc import Sequence

from textual_plot import PlotWidget


class Plot(PlotWidget, can_focus=False):
    DEFAULT_CSS = """
    Plot > .plot--axis { color: $foreground 25%; }
    Plot > .plot--tick { color: $foreground-muted; text-style: none; }
    """

    def __init__(self, classes: str, title: str) -> None:
        super().__init__(classes=classes, allow_pan_and_zoom=False)
        self.border_title = title

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 5

    def fit_axes(self, points: Sequence[tuple[float, float]]) -> None:
        """Set the axis limits around `points`, with a margin: a point on a limit is not drawn."""
        setters = (self.set_xlimits, self.set_ylimits)
        for set_limits, values in zip(setters, zip(*points, strict=True), strict=True):
            margin = 0.06 * (max(values) - min(values)) + 0.01
            set_limits(min(values) - margin, max(values) + margin)
