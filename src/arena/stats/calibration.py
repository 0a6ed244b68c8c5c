"""Calibration: how closely a method's confidence matches its accuracy."""

from collections.abc import Sequence

import numpy as np

from arena.schema.record import Record
from arena.stats.score_table import ScoreTable

BIN_COUNT = 5  # small, so that a typical run of 100 questions has samples in every bin


class CalibrationBin(Record):
    low: float
    high: float
    n: int
    confidence: float
    accuracy: float


class Calibration(Record):
    n: int  # answers that have a confidence
    confidence: float
    accuracy: float
    error: float  # expected calibration error: |confidence - accuracy|, weighted by bin size
    brier: float
    bins: list[CalibrationBin]  # without the empty bins


def compute_calibrations(table: ScoreTable, methods: Sequence[str]) -> dict[str, Calibration]:
    return {
        method: calibration
        for method in methods
        if (calibration := _compute_calibration(table, method))
    }


def _compute_calibration(table: ScoreTable, method: str) -> Calibration | None:
    pairs = zip(table.get_method_results(method), table.results, strict=True)
    samples = [
        (method_result.confidence, method_result.answer == result.target)
        for method_result, result in pairs
        if method_result.confidence is not None
    ]
    if not samples or table.is_fact_checked:
        return None
    confidences, correct_flags = np.array(samples).T
    bin_indices = np.minimum((confidences * BIN_COUNT).astype(int), BIN_COUNT - 1)
    bins = [
        CalibrationBin(
            low=index / BIN_COUNT,
            high=(index + 1) / BIN_COUNT,
            n=int(mask.sum()),
            confidence=confidences[mask].mean(),
            accuracy=correct_flags[mask].mean(),
        )
        for index in range(BIN_COUNT)
        if (mask := bin_indices == index).any()
    ]
    return Calibration(
        n=len(samples),
        confidence=confidences.mean(),
        accuracy=correct_flags.mean(),
        error=sum(bin.n * abs(bin.confidence - bin.accuracy) for bin in bins) / len(samples),
        brier=((confidences - correct_flags) ** 2).mean(),
        bins=bins,
    )
