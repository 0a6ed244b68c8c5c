"""Rendering an embedding report as charts."""

from functools import partial
from pathlib import Path

from arena.embeddings.geometry import TOP_K, DimensionRanking
from arena.embeddings.report import BASE_AGENT_ID, EmbeddingReport, format_pair
from arena.reporting.charts import Axes, Chart, save_charts
from arena.system.text import sanitize_text, shorten_reference


def save_figures(report: EmbeddingReport, output_directory: Path) -> list[Path]:
    charts: dict[str, Chart] = {
        "against-base": partial(_plot_ranking, report.against_base),
        "against-base-scaled": partial(_plot_ranking, report.against_base_scaled),
        "between-personas": partial(_plot_ranking, report.between_personas),
        "between-personas-prompted": partial(_plot_ranking, report.between_personas_prompted),
        "distances": partial(_plot_distances, report),
        "layers": partial(_plot_layer_distances, report),
        "projection": partial(_plot_projection, report),
    }
    title = (
        f"{report.lineup} on {shorten_reference(report.model)}, n = {len(report.question_ids):,}"
    )
    return save_charts(charts, sanitize_text(title), output_directory)


def _plot_ranking(ranking: DimensionRanking, axes: Axes) -> None:
    comparisons = ranking.top_counts.values()
    dimensions = sorted(
        set().union(*comparisons),
        key=lambda dimension: -sum(counts.get(dimension, 0) for counts in comparisons),
    )
    bar_width = 0.8 / len(comparisons)
    for index, (name, counts) in enumerate(ranking.top_counts.items()):
        offset = (index + 0.5) * bar_width - 0.4
        positions = [dimensions.index(dimension) + offset for dimension in counts]
        axes.bar(positions, list(counts.values()), bar_width, label=name)
    axes.set_xticks(range(len(dimensions)), map(str, dimensions), rotation=90)
    axes.set(xlabel="Dimension", ylabel=f"Questions that have it in their top {TOP_K}")


def _plot_distances(report: EmbeddingReport, axes: Axes) -> None:
    labels = [format_pair(distance.pair) for distance in report.distances]
    bars = axes.barh(labels, [distance.l2 for distance in report.distances])
    axes.bar_label(bars, fmt="%.1f", padding=2)
    axes.invert_yaxis()
    axes.set_xlabel("Mean L2 distance")


def _plot_layer_distances(report: EmbeddingReport, axes: Axes) -> None:
    for pair, distances in report.by_layer.items():
        line_style = "-" if pair.startswith(f"{BASE_AGENT_ID} ") else "--"
        axes.plot([100 * distance for distance in distances], line_style, label=pair)
    axes.set(xlabel="Layer", ylabel="Distance (% of the base's length)")


def _plot_projection(report: EmbeddingReport, axes: Axes) -> None:
    for agent_id, points in report.projection.items():
        axes.scatter(*zip(*points, strict=True), s=12, alpha=0.7, label=agent_id)
    x_variance, y_variance = report.projection_variance
    axes.set_xlabel(f"First component ({x_variance:.0%})")
    axes.set_ylabel(f"Second component ({y_variance:.0%})")
