"""Simulate --stop-on-consensus on the logs of benchmarks that ran every round.

    python benchmarks/consensus.py RUN [RUN…]

Create such a log with `arena bench --no-stop-on-consensus` or `--protocol paper`.
"""

import argparse
from collections import Counter

from arena.methods.voting import is_unanimous
from arena.runlog.store import find_run, load_state


def simulate_early_stopping(run_reference: str) -> Counter[str]:
    state = load_state(find_run(run_reference))
    if state.header.settings.stop_on_consensus or "debate" not in state.header.methods:
        raise SystemExit(
            f"The run {run_reference} must have the method debate and --no-stop-on-consensus."
        )
    counts: Counter[str] = Counter()
    for result in state.question_results.values():
        if not (debate_result := result.method_results.get("debate")):
            continue
        round_count = len(result.rounds)
        unanimous_rounds = (
            round_number
            for round_number, turns in enumerate(result.rounds, 1)
            if is_unanimous(turns.values())
        )
        stop_round = next(unanimous_rounds, round_count)
        early_answer = debate_result.answers_by_round[stop_round - 1]
        counts.update(
            {
                "questions": 1,
                "stop early": int(stop_round < round_count),
                "same verdict": int(early_answer == debate_result.answer),
                "right": int(debate_result.answer == result.target),
                "right when stopped": int(early_answer == result.target),
                "rounds": round_count,
                "rounds when stopped": stop_round,
            }
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", metavar="RUN")
    for run_reference in parser.parse_args().runs:
        counts = simulate_early_stopping(run_reference)
        summary = ", ".join(f"{name}: {count}" for name, count in counts.items())
        print(f"{run_reference}\n  {summary}")


if __name__ == "__main__":
    main()
