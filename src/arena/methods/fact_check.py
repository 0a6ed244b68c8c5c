"""Scoring a biography as Du et al. do: a judge checks it against each reference fact."""

from arena.methods.context import MethodContext
from arena.schema.results import FactCounts, MethodResult


async def check_facts(context: MethodContext, result: MethodResult) -> MethodResult:
    """Return `result` with its fact counts. The judge's tokens are not added to its cost."""
    answers = []
    for index, fact in enumerate(context.question.facts):
        key = context.make_turn_key(f"fact:{result.method}", sample=index)
        prompts = context.prompt_builder.build_fact_check_prompts(result.text, fact)
        answers.append((await context.generate_turn(context.judge, prompts, key)).answer)
    return result.model_copy(update={"fact_counts": FactCounts(*map(answers.count, "ABC"))})
