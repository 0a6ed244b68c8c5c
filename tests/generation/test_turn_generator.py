import asyncio

import pytest

from arena.config.settings import Settings
from arena.engines.config import EngineConfig
from arena.engines.pool import EnginePool
from arena.generation.turn_generator import TurnGenerator
from arena.methods.prompt_builder import PromptBuilder
from arena.methods.templates import load_templates
from arena.schema.agent import Lineup
from arena.schema.question import Question
from arena.schema.turn import Turn, TurnKey
from arena.system.errors import EmptyReplyError
from arena.system.progress import ignore_progress

LINEUP = Lineup(name="base", model="tiny", debaters=())
QUESTION = Question(id="q", text="Which?", choices=("x", "y"))
KEY = TurnKey("q", "base")


class InMemoryTurnStore:
    def __init__(self):
        self.turns = []

    def find_turn(self, key):
        return next((turn for turn in self.turns if turn.key == key), None)

    def save_turn(self, turn):
        self.turns.append(turn)


@pytest.fixture
def store():
    return InMemoryTurnStore()


@pytest.fixture
def generate_turn(fake_models, store):
    """A function that requests the base agent's turn with a key."""
    config = EngineConfig()
    resolved_model = fake_models.resolve_model("tiny", {}, config, ignore_progress)
    plan = Settings(style="free", max_tokens=32).to_plan(LINEUP, load_templates())
    generator = TurnGenerator(plan, EnginePool({"tiny": resolved_model}, config), store)
    prompts = list(PromptBuilder(QUESTION, plan).build_turn_prompts(LINEUP.base_agent))
    return lambda key: generator.generate_turn(LINEUP.base_agent, prompts, key)


async def test_concurrent_requests_generate_once_per_key(generate_turn, store, fake_models):
    keys = [KEY, KEY, KEY._replace(sample=1), KEY]
    turns = await asyncio.gather(*map(generate_turn, keys))
    assert [turn.key for turn in turns] == keys
    assert turns[0] is turns[1] is turns[3]
    assert len(fake_models.requests) == len(store.turns) == 2


async def test_stored_turn_is_reused_without_loading_an_engine(generate_turn, store, fake_models):
    stored_turn = Turn(key=KEY, text="Stored.")
    store.save_turn(stored_turn)
    assert await generate_turn(KEY) is stored_turn
    assert store.turns == [stored_turn]
    assert not fake_models.loaded_models


async def test_waiting_request_generates_the_turn_if_the_first_fails(
    generate_turn, store, fake_models
):
    def generate_reply(request):
        if len(fake_models.requests) == 1:
            raise EmptyReplyError("The reply is empty.")
        return "The answer is (B)."

    fake_models.reply = generate_reply
    error, turn = await asyncio.gather(*map(generate_turn, [KEY, KEY]), return_exceptions=True)
    assert isinstance(error, EmptyReplyError)
    assert store.turns == [turn]
