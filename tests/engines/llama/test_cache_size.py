"""The KV cache of a benchmark is sized by its questions, not by `--jobs` alone."""

import llama_cpp

from arena.datasets.selection import QuestionSelection
from arena.evaluation.planner import plan_benchmark
from tests.tiny_models import create_tiny_checkpoint


async def test_jobs_beyond_question_count_do_not_enlarge_cache(tmp_path, monkeypatch):
    cache_sizes, init_from_model = [], llama_cpp.llama_init_from_model

    def record_cache_size(model, params):
        cache_sizes.append((params.n_seq_max, params.n_ctx))
        return init_from_model(model, params)

    monkeypatch.setattr(llama_cpp, "llama_init_from_model", record_cache_size)
    model = f"{create_tiny_checkpoint(tmp_path / 'model')}:F16"
    for question_count, jobs in ((1, None), (1, 256), (5, 256), (5, 4)):
        flags = {"model": model, "agents": 8, "jobs": jobs, "threads": 1, "device": "cpu"}
        selection = QuestionSelection("sample", question_count)
        async with plan_benchmark(selection, flags, ["debate"]).open():
            pass
    # 8 sequences per question and one for the judge; the default is two questions at a time.
    assert [sequence_count for sequence_count, _ in cache_sizes] == [17, 17, 41, 33]
    assert cache_sizes[1] == cache_sizes[0]
