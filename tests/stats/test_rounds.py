from arena.stats.rounds import compute_panel_stats, compute_round_scores
from arena.stats.score_table import ScoreTable
from tests.stats.debate_results import DEBATE_METHODS, DEBATE_RESULTS


def list_counts(scores):
    return [(score.correct, score.flips_to_correct, score.flips_to_incorrect) for score in scores]


def test_round_scores_count_flips():
    scores = compute_round_scores(ScoreTable(DEBATE_RESULTS), DEBATE_METHODS)
    assert list(scores) == ["debate"]
    assert list_counts(scores["debate"]) == [(2, 0, 0), (2, 1, 1), (2, 0, 0)]


def test_persona_scores_repeat_the_last_answer_after_an_early_stop():
    panel = compute_panel_stats(DEBATE_RESULTS, ScoreTable(DEBATE_RESULTS))
    doctor = panel.personas["doctor"]
    assert doctor.turn_count == 10
    assert list_counts(doctor.rounds) == [(2, 0, 0), (3, 1, 0), (2, 0, 1)]
    assert (panel.first_round_oracle.correct, panel.all_rounds_oracle.correct) == (3, 4)
