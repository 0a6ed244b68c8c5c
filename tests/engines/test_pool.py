from types import SimpleNamespace

import psutil
import pytest

from arena.datasets.selection import QuestionSelection
from arena.evaluation.planner import plan_benchmark
from arena.system.errors import ArenaError


@pytest.fixture
def plan_factory(tmp_path, fake_models, monkeypatch):
    def create_plan(available_bytes):
        monkeypatch.setattr(
            psutil, "virtual_memory", lambda: SimpleNamespace(available=available_bytes)
        )
        path = tmp_path / "two.yaml"
        path.write_text("personas: [{id: a, model: one}, {id: b, model: two}, {id: c, model: one}]")
        return plan_benchmark(QuestionSelection("sample", 20), {"lineup": str(path)}, ["debate"])

    return create_plan


async def test_each_distinct_model_is_loaded_once(plan_factory, fake_models):
    async with plan_factory(available_bytes=2 * fake_models.memory_bytes).open() as run:
        await run.run_all_questions()
    assert fake_models.loaded_models == ["one", "two"]
    assert sorted(fake_models.closed_models) == ["one", "two"]


async def test_models_exceeding_memory_together_are_swapped_per_batch(plan_factory, fake_models):
    def assert_one_engine_loaded(event):
        assert len(fake_models.loaded_models) - len(fake_models.closed_models) == 1

    async with plan_factory(available_bytes=fake_models.memory_bytes).open(
        assert_one_engine_loaded
    ) as run:
        await run.run_all_questions()
    assert run.state.is_complete
    assert len(fake_models.loaded_models) <= 6  # two per round, independent of the question count


async def test_model_larger_than_available_memory_is_rejected(plan_factory, fake_models):
    with pytest.raises(ArenaError, match="one needs about"):
        async with plan_factory(available_bytes=1000).open():
            pass
    assert not fake_models.loaded_models
