"""The results of four debates. The target of every question is A."""

from tests.stats.factories import create_question_result

DEBATE_METHODS = ("single", "debate", "merged")


def _create_debate_result(id, rounds, answers_by_round, **answers):
    debate = {"answer": answers_by_round[-1], "answers_by_round": tuple(answers_by_round)}
    return create_question_result(id, rounds=rounds.split(), debate=debate, **answers)


DEBATE_RESULTS = [
    _create_debate_result("consensus", "AAA", "AAA", single="A", merged="B"),  # stopped early
    _create_debate_result("regressed", "AAB ABB BBB", "ABB", single="B", merged="A"),
    _create_debate_result("corrected", "BBA BAA AAA", "BAA", single="B", merged="A"),
    _create_debate_result("split", "BC- BCA CCC", "BBC", single="D", merged=None),
]
