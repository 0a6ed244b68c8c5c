import pytest

from arena.engines.config import EngineConfig
from arena.engines.ray.cluster import allocate_workers


@pytest.mark.parametrize(
    ("resources", "options", "is_only_node", "expected"),
    [
        ({"CPU": 2}, {}, True, [(1, 0)] * 2),
        ({"CPU": 4}, {}, False, [(4, 0)]),
        ({"CPU": 32}, {}, False, [(8, 0)] * 4),
        ({"CPU": 16, "GPU": 4}, {}, True, [(4, 1)] * 4),
        ({"CPU": 16, "GPU": 4}, {"device": "cpu", "threads": 16}, True, [(16, 0)]),
        ({"memory": 1}, {}, False, []),
    ],
)
def test_allocate_workers_divides_cores_and_gpus(resources, options, is_only_node, expected):
    assert allocate_workers(resources, EngineConfig(**options), is_only_node) == expected
