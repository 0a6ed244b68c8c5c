import pytest

from arena.stats.calibration import compute_calibrations
from arena.stats.score_table import ScoreTable
from tests.stats.factories import create_question_result


def test_calibration_bins_error_and_brier_score():
    answers = [("A", 1.0), ("B", 0.9), ("A", 0.5), ("B", 0.5), ("B", None)]
    table = ScoreTable(
        create_question_result(n, single={"answer": answer, "confidence": confidence})
        for n, (answer, confidence) in enumerate(answers)
    )
    [calibration] = compute_calibrations(table, ["single", "debate"]).values()
    bins = [(bin.low, bin.n, bin.accuracy) for bin in calibration.bins]
    assert bins == [(0.4, 2, 0.5), (0.8, 2, 0.5)]
    assert calibration.error == pytest.approx((0 + 0.45) / 2)
    assert calibration.brier == pytest.approx((0 + 0.81 + 0.25 + 0.25) / 4)
