"""Rankings, distances and projections of hidden states."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from arena.schema.record import Record

HiddenStates = NDArray[np.float32]  # of one model; question × dimension unless stated otherwise

TOP_K = 10
OUTLIER_FACTOR = 4  # relative to the median dimension's root mean square


class DimensionRanking(Record):
    """The dimensions that differ most, for several comparisons."""

    # By comparison, then by dimension: the number of questions that have it in their TOP_K.
    top_counts: Annotated[dict[str, dict[int, int]], Field(alias="top")]
    # The dimensions that are in `top_counts` for every comparison.
    shared_dimensions: Annotated[list[int], Field(alias="shared")]


class Distance(Record):
    """The distances between two models' hidden states, averaged over questions."""

    pair: tuple[str, str]
    l2: float
    cosine: float
    # Root mean square, with each dimension divided by its standard deviation.
    scaled_rms: Annotated[float, Field(alias="scaled")]


class MergeFit(Record):
    """A least-squares fit of a merge's shift from the base on the personas' shifts."""

    # Mean L2 distances from the personas' centroid.
    merge_to_centroid: Annotated[float, Field(alias="to_centroid")]
    personas_to_centroid: float
    weights: dict[str, float]  # the fitted coefficients, by persona id
    # The fraction of the merge's squared shift that the fit explains.
    explained_fraction: Annotated[float | None, Field(alias="explained")]


def compute_standard_deviations(states: HiddenStates) -> NDArray[np.float32]:
    """Return each dimension's standard deviation over questions, clamped above zero."""
    deviations = states.std(axis=0)
    return np.asarray(np.maximum(deviations, 1e-3 * np.median(deviations) + 1e-12), np.float32)


def rank_dimensions(differences: Mapping[str, HiddenStates]) -> DimensionRanking:
    top_counts = {}
    for name, difference in differences.items():
        magnitudes = np.abs(difference)
        top_indices = np.argsort(-magnitudes, axis=1, kind="stable")[:, :TOP_K]
        nonzero_indices = top_indices[np.take_along_axis(magnitudes, top_indices, axis=1) > 0]
        counts = np.bincount(nonzero_indices, minlength=magnitudes.shape[1])
        order = np.lexsort((-magnitudes.mean(axis=0), -counts))[:TOP_K]
        top_counts[name] = {int(index): int(counts[index]) for index in order if counts[index]}
    shared_dimensions = [
        dimension
        for dimension in next(iter(top_counts.values()), {})
        if all(dimension in dimensions for dimensions in top_counts.values())
    ]
    return DimensionRanking(top_counts=top_counts, shared_dimensions=shared_dimensions)


def find_outlier_dimensions(states: HiddenStates) -> list[int]:
    magnitudes = np.sqrt(np.mean(states**2, axis=0))
    return np.flatnonzero(magnitudes > OUTLIER_FACTOR * np.median(magnitudes)).tolist()


def compute_distance(
    pair: tuple[str, str],
    first: HiddenStates,
    second: HiddenStates,
    deviations: NDArray[np.float32],
) -> Distance:
    # For unit vectors, |u - v|² / 2 equals 1 - cos, without its catastrophic cancellation.
    unit_difference = _normalize_rows(first) - _normalize_rows(second)
    return Distance(
        pair=pair,
        l2=float(_compute_norms(first - second).mean()),
        cosine=float(np.mean(_compute_norms(unit_difference) ** 2) / 2),
        scaled_rms=float(np.sqrt(np.mean(((first - second) / deviations) ** 2, axis=1)).mean()),
    )


def compute_layer_distances(
    first: HiddenStates, second: HiddenStates, base: HiddenStates
) -> list[float]:
    """Return each layer's mean L2 distance relative to the norm of `base`, which grows with depth.

    The arrays are question × layer × dimension.
    """
    relative_distances = _compute_norms(first - second) / _compute_norms(base)
    return relative_distances.mean(axis=0).tolist()  # type: ignore[no-any-return]


def fit_merge(
    merge: HiddenStates, personas: Mapping[str, HiddenStates], base: HiddenStates
) -> MergeFit:
    persona_states = np.stack(list(personas.values()))
    centroid = persona_states.mean(axis=0)
    persona_shifts = (persona_states - base).reshape(len(personas), -1).T.astype(np.float64)
    merge_shift = (merge - base).ravel().astype(np.float64)
    weights = np.linalg.lstsq(persona_shifts, merge_shift)[0]
    residual = np.sum((merge_shift - persona_shifts @ weights) ** 2)
    squared_norm = merge_shift @ merge_shift
    return MergeFit(
        merge_to_centroid=float(_compute_norms(merge - centroid).mean()),
        personas_to_centroid=float(_compute_norms(persona_states - centroid).mean()),
        weights=dict(zip(personas, weights.tolist(), strict=True)),
        explained_fraction=float(1 - residual / squared_norm) if merge_shift.any() else None,
    )


def compute_pca(models: Sequence[HiddenStates]) -> tuple[NDArray[np.float32], list[float]]:
    """Return a model × question × 2 projection, and each component's explained variance ratio."""
    from scipy.sparse.linalg import svds

    points = np.concatenate(models)
    points -= points.mean(axis=0)
    if not points.any():
        return np.zeros((len(models), len(models[0]), 2), np.float32), [0, 0]
    _, singular_values, components = svds(points, k=2, v0=np.linspace(1, 2, min(points.shape)))
    order = np.argsort(-singular_values)
    variance_ratios = singular_values[order] ** 2 / np.sum(points**2)
    return (points @ components[order].T).reshape(len(models), -1, 2), variance_ratios.tolist()


def _compute_norms(vectors: HiddenStates) -> NDArray[np.float32]:
    return np.linalg.norm(vectors, axis=-1)


def _normalize_rows(vectors: HiddenStates) -> HiddenStates:
    return vectors / _compute_norms(vectors)[:, None]
