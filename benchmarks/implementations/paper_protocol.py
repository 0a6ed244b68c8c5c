"""A minimal implementation of the paper's debate protocol, over any chat completion function."""

import asyncio
from collections.abc import Awaitable, Callable

from arena.evaluation.planner import Benchmark
from arena.generation.defaults import resolve_settings
from arena.methods.prompt_builder import PromptBuilder, Round
from arena.methods.templates import load_templates
from arena.schema.agent import Agent
from arena.schema.engine import Message
from arena.schema.question import Question
from arena.schema.turn import Turn, TurnKey

CompleteChat = Callable[[Agent, list[Message]], Awaitable[str]]


def create_prompt_builder(benchmark: Benchmark, question: Question) -> PromptBuilder:
    """Use the free style: a chat completion supports no assistant prefix or answer trigger."""
    settings = resolve_settings(
        benchmark.settings.model_copy(update={"protocol": "paper", "style": "free"}),
        benchmark.lineup.model,
        is_small_model=True,
        kinds=[question.kind],
    )
    return PromptBuilder(question, settings.to_plan(benchmark.lineup, load_templates()))


async def run_debate(benchmark: Benchmark, question: Question, complete_chat: CompleteChat) -> None:
    prompt_builder = create_prompt_builder(benchmark, question)
    rounds: list[Round] = []

    async def generate_reply(agent: Agent) -> tuple[Agent, Turn]:
        prompt = next(prompt_builder.build_turn_prompts(agent, rounds))
        text = await complete_chat(agent, list(prompt.messages))
        return agent, Turn(key=TurnKey(question.id, agent.id, len(rounds) + 1), text=text)

    for round_number in range(1, benchmark.settings.rounds + 1):
        replies = await asyncio.gather(*map(generate_reply, benchmark.lineup.debaters))
        rounds.append(Round(round_number, replies))
