"""Rendering an embedding report as tables, for the command line and the app."""

import math
from itertools import zip_longest

from rich.console import Group
from rich.text import Text

from arena.embeddings.geometry import OUTLIER_FACTOR, TOP_K, DimensionRanking, Distance
from arena.embeddings.report import BASE_AGENT_ID, EmbeddingReport
from arena.reporting.report_table import MISSING, ReportTable, format_percent
from arena.system.text import render_bar, sanitize_text, shorten_reference

_SPARKLINE_LEVELS = "▁▂▃▄▅▆▇█"
_MAX_SPARKLINE_WIDTH = 32  # deeper models are downsampled


def format_caption(report: EmbeddingReport) -> str:
    return (
        f"{report.lineup} on {shorten_reference(report.model)} · {len(report.question_ids):,} "
        f"{shorten_reference(report.task)} questions · "
        f"last token, {report.hidden_size:,} dimensions"
    )


def render_tables(report: EmbeddingReport) -> Group:
    renderables = (item for table in _build_tables(report) for item in ("", table))
    return Group(Text(sanitize_text(format_caption(report)), "bold"), *renderables)


def _build_tables(report: EmbeddingReport) -> list[ReportTable]:
    rankings = {
        "The same, scaled by each dimension's spread": report.against_base_scaled,
        "Between personas, question only": report.between_personas,
        "Between personas, with their prompts": report.between_personas_prompted,
    }
    first_title = "Dimensions that differ most from the base"
    tables = [
        _build_base_distance_table(report),
        _build_pair_distance_table(report),
        _build_ranking_table(report, first_title, report.against_base, include_legend=True),
        *(_build_ranking_table(report, title, ranking) for title, ranking in rankings.items()),
        _build_layer_table(report),
        _build_merge_table(report),
        _build_weight_delta_table(report),
    ]
    return [table for table in tables if table.rows]


def _build_base_distance_table(report: EmbeddingReport) -> ReportTable:
    distances = [distance for distance in report.distances if distance.pair[0] == BASE_AGENT_ID]
    max_l2 = max(distance.l2 for distance in distances)
    columns = ["model", "", "L2", "cosine", "scaled"]
    rows = [
        [distance.pair[1], render_bar(distance.l2 / (max_l2 or 1), 20), *_format_distance(distance)]
        for distance in distances
    ]
    notes = ["Scaled: the usual shift of a dimension, in units of its spread over the questions."]
    if report.run_id:
        columns.append("accuracy")
        rows.insert(0, [BASE_AGENT_ID, "", MISSING, MISSING, MISSING])
        rows = [[*row, format_percent(report.accuracy.get(row[0]))] for row in rows]
        notes.append(f"Accuracy is from the run {report.run_id}.")
    if not max_l2:
        notes.append("These personas have the base's weights; only their prompts differ.")
    return ReportTable("Mean distance from the base", columns, rows, notes, label_column_count=2)


def _build_pair_distance_table(report: EmbeddingReport) -> ReportTable:
    prompted_cells = {distance.pair: f"{distance.l2:.2f}" for distance in report.distances_prompted}
    rows = [
        [*distance.pair, *_format_distance(distance), prompted_cells.get(distance.pair, MISSING)]
        for distance in report.distances
        if BASE_AGENT_ID not in distance.pair
    ]
    columns = ("model", "and", "L2", "cosine", "scaled", "L2, prompted")
    return ReportTable("Mean distance between models", columns, rows, label_column_count=2)


def _format_distance(distance: Distance) -> list[str]:
    return [f"{distance.l2:.2f}", f"{distance.cosine:.4f}", f"{distance.scaled_rms:.2f}"]


def _build_ranking_table(
    report: EmbeddingReport, title: str, ranking: DimensionRanking, include_legend: bool = False
) -> ReportTable:
    def format_cell(dimension: int, count: int) -> str:
        marker = "*" if dimension in report.outlier_dimensions else " "
        return f"{dimension:>4}{marker} {render_bar(count / len(report.question_ids), 6)}{count:>4}"

    columns = {
        name: [format_cell(dimension, count) for dimension, count in counts.items()]
        for name, counts in ranking.top_counts.items()
    }
    rows = list(zip_longest(*columns.values(), fillvalue=""))
    notes = [f"{len(ranking.shared_dimensions)} of the top {TOP_K} are shared by all."]
    if include_legend:
        notes.insert(0, f"Each with the number of questions that have it in their top {TOP_K}.")
        notes.append(_format_outlier_note(report))
    return ReportTable(title, list(columns), rows, notes, label_column_count=len(columns))


def _format_outlier_note(report: EmbeddingReport) -> str:
    ranked_dimensions = _get_ranked_dimensions(report.against_base)
    if not (outliers := ranked_dimensions.intersection(report.outlier_dimensions)):
        return "None of these is among the base's always-large dimensions."
    scaled_outliers = outliers & _get_ranked_dimensions(report.against_base_scaled)
    return (
        f"* {len(outliers)} of these {len(ranked_dimensions)} are large in the base itself (over "
        f"{OUTLIER_FACTOR} times the median dimension), so they can rank high whatever was tuned. "
        f"Of those, {len(scaled_outliers)} stay in the scaled ranking."
    )


def _get_ranked_dimensions(ranking: DimensionRanking) -> set[int]:
    return {dimension for counts in ranking.top_counts.values() for dimension in counts}


def _build_layer_table(report: EmbeddingReport) -> ReportTable:
    max_distance = max(max(distances) for distances in report.by_layer.values())
    rows = []
    for pair, distances in report.by_layer.items():
        if not (peak := max(distances)):
            continue
        half_peak_layer = next(layer for layer, value in enumerate(distances) if value >= peak / 2)
        sparkline = _render_sparkline(distances, max_distance)
        rows.append([pair, sparkline, str(half_peak_layer), format_percent(distances[-1])])
    note = "As a share of the base's length. Half: the first layer at half of the pair's peak."
    columns = ("pair", "first to last", "half", "last")
    return ReportTable("Distance by layer", columns, rows, [note], label_column_count=2)


def _render_sparkline(values: list[float], max_value: float) -> str:
    stride = math.ceil(len(values) / _MAX_SPARKLINE_WIDTH)
    samples = values[::-stride][::-1]  # always includes the last value
    return "".join(
        _SPARKLINE_LEVELS[round(7 * value / max_value)] if value else " " for value in samples
    )


def _build_merge_table(report: EmbeddingReport) -> ReportTable:
    title = "Where a merge lies"
    if not (first_fit := next(iter(report.merges.values()), None)):
        return ReportTable(title, (), ())
    rows = [
        [
            merge_id,
            f"{fit.merge_to_centroid:.2f}",
            *(f"{weight:.2f}" for weight in fit.weights.values()),
            format_percent(fit.explained_fraction),
        ]
        for merge_id, fit in report.merges.items()
    ]
    note = (
        f"The personas lie {first_fit.personas_to_centroid:.2f} from their centroid. The weights "
        "are the mix of their shifts from the base that is nearest to the merge's shift."
    )
    columns = ("merge", "to centroid", *first_fit.weights, "explained")
    return ReportTable(title, columns, rows, [note])


def _build_weight_delta_table(report: EmbeddingReport) -> ReportTable:
    title = "Cosine between the changes to the weights"
    if not (deltas := report.deltas):
        return ReportTable(title, (), ())
    rows = [[pair, f"{cosine:.3f}"] for pair, cosine in deltas.cosines.items()]
    retained_percent = format_percent(deltas.retained_norm_ratio)
    note = f"Their mean keeps {retained_percent} of their length; the rest cancels."
    return ReportTable(title, ("pair", "cosine"), rows, [note])
