"""The result of an embedding analysis, which the tables, JSON output, figures and app render."""

from itertools import combinations
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from arena.embeddings import geometry
from arena.embeddings.geometry import DimensionRanking, Distance, HiddenStates, MergeFit
from arena.embeddings.plan import EmbeddingPlan
from arena.embeddings.weight_deltas import compute_gram_matrix
from arena.reporting.report import load_report
from arena.runlog.store import find_run, read_run_header
from arena.schema.method_id import MethodId
from arena.schema.record import Record
from arena.system.errors import InputError

BASE_AGENT_ID = "base"


class WeightDeltaSummary(Record):
    cosines: dict[str, float]  # by pair of personas
    # The norm of the mean delta, divided by the mean norm of the deltas.
    retained_norm_ratio: Annotated[float, Field(alias="surviving")]


class EmbeddingReport(Record):
    lineup: str
    model: str
    task: str
    question_ids: Annotated[list[str], Field(alias="questions")]
    hidden_size: Annotated[int, Field(alias="dimensions")]
    against_base: DimensionRanking  # the paper's Figure 5
    against_base_scaled: DimensionRanking
    # Dimensions with a large magnitude in the base model, independent of the question.
    outlier_dimensions: Annotated[list[int], Field(alias="large_dimensions")]
    between_personas: DimensionRanking  # Figure 6
    between_personas_prompted: DimensionRanking
    distances: list[Distance]  # Table 1
    distances_prompted: list[Distance]
    run_id: Annotated[str | None, Field(alias="run")]  # the source of `accuracy`
    accuracy: dict[str, float]  # by agent id
    by_layer: dict[str, list[float]]  # relative distances by pair; layer 0 is the embeddings
    merges: dict[str, MergeFit]
    deltas: WeightDeltaSummary | None  # None unless at least two personas have a nonzero delta
    projection: dict[str, list[tuple[float, float]]]  # by agent id, one point per question
    projection_variance: list[float]

    def __repr__(self) -> str:
        return (
            f"<EmbeddingReport {self.lineup} on {self.model}: "
            f"{len(self.question_ids)} questions, {self.hidden_size} dimensions>"
        )

    __str__ = __repr__


class RunAccuracy(NamedTuple):
    run_id: str
    accuracy_by_agent: dict[str, float]


def format_pair(pair: tuple[str, str]) -> str:
    return " – ".join(pair)


def read_accuracy(plan: EmbeddingPlan, run: str) -> RunAccuracy:
    """Return the accuracy of each agent of `plan` that `run` evaluated individually."""
    path = find_run(run)
    lineup, run_lineup = plan.lineup, read_run_header(path).lineup
    method_ids = {agent.id: str(MethodId("solo", agent.id)) for agent in lineup.debaters}
    method_ids[BASE_AGENT_ID] = "single"
    scores = load_report(path).methods
    accuracy_by_agent = {
        agent.id: score.accuracy
        for agent in lineup.agents
        if (score := scores.get(method_ids.get(agent.id, agent.id)))
        and score.accuracy is not None
        and agent in run_lineup.agents
        and all(run_lineup.adapters[name] == lineup.adapters[name] for name in agent.adapters)
    }
    if not accuracy_by_agent:
        raise InputError(
            f"--run: {path.stem} has no accuracy for any model of the lineup '{lineup.name}'.",
            "Run `arena bench` on this lineup with the methods single, solo and merged.",
        )
    return RunAccuracy(path.stem, accuracy_by_agent)


def build_embedding_report(
    plan: EmbeddingPlan, run_accuracy: RunAccuracy | None = None
) -> EmbeddingReport:
    """Requires a preceding call of `plan.compute_missing_states`."""
    layer_states = _load_layer_states(plan, has_persona_prompt=False)
    final_states = _select_final_layer(layer_states)
    prompted_states = _select_final_layer(_load_layer_states(plan, has_persona_prompt=True))
    persona_states = {persona_id: final_states[persona_id] for persona_id in prompted_states}
    persona_pairs = list(combinations(persona_states, 2))
    base_states = final_states[BASE_AGENT_ID]
    deviations = geometry.compute_standard_deviations(base_states)
    shifts = {
        name: states - base_states for name, states in final_states.items() if name != BASE_AGENT_ID
    }
    scaled_shifts = {name: shift / deviations for name, shift in shifts.items()}

    def rank_persona_pairs(states: dict[str, HiddenStates]) -> DimensionRanking:
        differences = {format_pair((a, b)): states[a] - states[b] for a, b in persona_pairs}
        return geometry.rank_dimensions(differences)

    def compute_distances(states: dict[str, HiddenStates]) -> list[Distance]:
        return [
            geometry.compute_distance((a, b), states[a], states[b], deviations)
            for a, b in combinations(states, 2)
        ]

    # The variance between questions far exceeds that between models, so center each question.
    question_means = np.mean(list(final_states.values()), axis=0)
    points, variance_ratios = geometry.compute_pca(
        [states - question_means for states in final_states.values()]
    )
    return EmbeddingReport(
        lineup=plan.lineup.name,
        model=plan.lineup.model,
        task=plan.task,
        question_ids=[question.id for question in plan.questions],
        hidden_size=base_states.shape[1],
        against_base=geometry.rank_dimensions(shifts),
        against_base_scaled=geometry.rank_dimensions(scaled_shifts),
        outlier_dimensions=geometry.find_outlier_dimensions(base_states),
        between_personas=rank_persona_pairs(final_states),
        between_personas_prompted=rank_persona_pairs(prompted_states),
        distances=compute_distances(final_states),
        distances_prompted=compute_distances(prompted_states),
        run_id=run_accuracy.run_id if run_accuracy else None,
        accuracy=run_accuracy.accuracy_by_agent if run_accuracy else {},
        by_layer={
            format_pair((a, b)): geometry.compute_layer_distances(
                layer_states[a], layer_states[b], layer_states[BASE_AGENT_ID]
            )
            for a, b in (*((BASE_AGENT_ID, name) for name in shifts), *persona_pairs)
        },
        merges={
            merge.id: geometry.fit_merge(final_states[merge.id], persona_states, base_states)
            for merge in plan.lineup.merges
        },
        deltas=_summarize_weight_deltas(plan, list(persona_states)),
        projection=dict(zip(final_states, points.astype(float).round(4).tolist(), strict=True)),
        projection_variance=variance_ratios,
    )


def _load_layer_states(plan: EmbeddingPlan, has_persona_prompt: bool) -> dict[str, HiddenStates]:
    specs = plan.get_specs_by_agent(has_persona_prompt)
    return {agent_id: spec.load_states() for agent_id, spec in specs.items()}


def _select_final_layer(layer_states: dict[str, HiddenStates]) -> dict[str, HiddenStates]:
    return {agent_id: np.array(states[:, -1]) for agent_id, states in layer_states.items()}


def _summarize_weight_deltas(
    plan: EmbeddingPlan, persona_ids: list[str]
) -> WeightDeltaSummary | None:
    specs = plan.get_specs_by_agent(has_persona_prompt=False)
    gram_matrix = compute_gram_matrix(
        [specs[persona_id] for persona_id in persona_ids], specs[BASE_AGENT_ID]
    )
    norms = np.sqrt(gram_matrix.diagonal())
    cosines = {
        format_pair((persona_ids[i], persona_ids[j])): gram_matrix[i, j] / (norms[i] * norms[j])
        for i, j in combinations(np.flatnonzero(norms), 2)
    }
    if not cosines:
        return None
    retained_norm_ratio = np.sqrt(max(gram_matrix.sum(), 0)) / norms.sum()
    return WeightDeltaSummary(cosines=cosines, retained_norm_ratio=retained_norm_ratio)
