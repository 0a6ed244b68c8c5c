import numpy as np
import pytest

from arena.embeddings import geometry


@pytest.fixture
def normal_sampler():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.normal(size=shape).astype(np.float32)


def test_shifted_dimension_ranks_first_and_is_shared(normal_sampler):
    first, second = normal_sampler(50, 400), normal_sampler(50, 400)
    first[:, 7] += 9
    second[:, 7] -= 9
    second[:30, 3] += 9
    ranking = geometry.rank_dimensions({"first": first, "second": second})
    assert next(iter(ranking.top_counts["second"].items())) == (7, 50)
    assert list(ranking.top_counts["second"])[1] == 3
    assert ranking.shared_dimensions[0] == 7


def test_zero_difference_has_empty_ranking():
    ranking = geometry.rank_dimensions({"zero": np.zeros((5, 20), np.float32)})
    assert ranking.top_counts == {"zero": {}}


def test_scaling_demotes_outlier_dimension(normal_sampler):
    base, shift = normal_sampler(200, 64), 0.1 * normal_sampler(200, 64)
    base[:, 5] *= 100
    shift[:, 5] *= 100
    shift[:, 9] += 0.4
    assert geometry.find_outlier_dimensions(base) == [5]
    scaled_shift = shift / geometry.compute_standard_deviations(base)
    counts = geometry.rank_dimensions({"raw": shift, "scaled": scaled_shift}).top_counts
    assert counts["raw"][5] > 190
    assert next(iter(counts["scaled"])) == 9
    assert counts["scaled"].get(5, 0) < 50


def test_distances_match_closed_form_values():
    first, second = np.float32([[3, 0], [1, 0]]), np.float32([[0, 4], [2, 0]])
    distance = geometry.compute_distance(("a", "b"), first, second, np.float32([1, 2]))
    assert (distance.l2, distance.cosine) == pytest.approx((3, 0.5))
    assert distance.scaled_rms == pytest.approx((6.5**0.5 + 0.5**0.5) / 2)
    layer_distances = geometry.compute_layer_distances(first[None], second[None], first[None])
    assert layer_distances == pytest.approx([5 / 3, 1])


def test_fit_merge_recovers_weights(normal_sampler):
    base = normal_sampler(40, 200)
    shifts = {"a": normal_sampler(40, 200), "b": normal_sampler(40, 200)}
    personas = {name: base + shift for name, shift in shifts.items()}
    mean_fit = geometry.fit_merge(base + (shifts["a"] + shifts["b"]) / 2, personas, base)
    assert mean_fit.merge_to_centroid == pytest.approx(0, abs=1e-4)
    assert mean_fit.explained_fraction == pytest.approx(1, abs=1e-4)
    noisy_fit = geometry.fit_merge(base + shifts["a"] + normal_sampler(40, 200), personas, base)
    assert noisy_fit.weights == pytest.approx({"a": 1, "b": 0}, abs=0.05)
    assert noisy_fit.explained_fraction == pytest.approx(0.5, abs=0.05)
    assert geometry.fit_merge(base, personas, base).explained_fraction is None


def test_pca_preserves_distances_of_coplanar_points(normal_sampler):
    basis = np.linalg.qr(normal_sampler(30, 2))[0].T
    first, second = normal_sampler(6, 2), normal_sampler(6, 2) + 5
    points, variance_ratios = geometry.compute_pca([first @ basis, second @ basis])
    assert sum(variance_ratios) == pytest.approx(1, abs=1e-4)
    expected = np.linalg.norm(first - second, axis=1)
    assert np.linalg.norm(points[0] - points[1], axis=1) == pytest.approx(expected, rel=1e-4)
