"""Planning an embedding analysis: the hidden states that it requires."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from arena.config.lineups import select_lineup
from arena.config.settings import Settings, load_settings
from arena.datasets.selection import QuestionSelection, select_questions
from arena.embeddings.hidden_state_spec import Chats, HiddenStateSpec
from arena.generation.defaults import resolve_settings
from arena.methods.prompt_builder import PromptBuilder
from arena.methods.templates import load_templates
from arena.models.checkpoint import read_json
from arena.models.reference import ModelReference
from arena.models.unquantized import fetch_peft_adapter, fetch_unquantized, get_content_id
from arena.schema.agent import Agent, Lineup
from arena.schema.question import Question
from arena.system.errors import InputError
from arena.system.extras import require_extra
from arena.system.hashing import hash_json, hash_path
from arena.system.progress import OnProgress, Progress, ignore_progress

_ARCHITECTURE_KEYS = ("model_type", "hidden_size", "num_hidden_layers")


@dataclass(frozen=True)
class EmbeddingPlan:
    task: str
    settings: Settings
    lineup: Lineup
    questions: Sequence[Question]
    specs: Sequence[HiddenStateSpec]

    def get_specs_by_agent(self, has_persona_prompt: bool) -> dict[str, HiddenStateSpec]:
        return {
            spec.agent.id: spec
            for spec in self.specs
            if spec.has_persona_prompt == has_persona_prompt
        }

    def compute_missing_states(self, on_progress: OnProgress) -> None:
        """Compute the uncached hidden states. If all are cached, torch is not required."""
        # Specs with equal weights and prompts share a cache path, and are computed once.
        specs_by_path = {spec.cache_path: spec for spec in self.specs}
        if missing_specs := [spec for path, spec in specs_by_path.items() if not path.exists()]:
            require_extra("train", "Reading hidden states")
            on_progress(Progress("Loading torch"))
            from arena.embeddings.hidden_states import cache_hidden_states

            cache_hidden_states(missing_specs, self.settings, on_progress)


def plan_embeddings(
    selection: QuestionSelection,
    flags: Mapping[str, object],
    adapter_weights: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> EmbeddingPlan:
    """Plan an analysis, downloading missing checkpoints. `adapter_weights` is a --mix value."""
    settings = load_settings(flags)
    lineup = select_lineup(settings, adapter_weights)
    questions, _ = select_questions(selection, settings, lineup)
    if len(questions) < 2:
        raise InputError(
            f"A standard deviation requires at least 2 questions, got {len(questions)}."
        )
    # The paper's prompt format: the persona is the system prompt, followed by the question.
    paper_settings = resolve_settings(
        Settings(protocol="paper", style="brief"), lineup.model, True, ()
    )
    run_plan = paper_settings.to_plan(lineup, load_templates(settings.prompts))
    prompt_builders = [PromptBuilder(question, run_plan) for question in questions]

    def build_chats(agent: Agent) -> Chats:
        return [next(builder.build_turn_prompts(agent)).messages for builder in prompt_builders]

    @cache
    def fetch_model(reference: ModelReference) -> tuple[Path, str]:
        return fetch_unquantized(reference, on_progress), get_content_id(reference)

    base_chats = build_chats(lineup.base_agent)

    def create_spec(agent: Agent, has_persona_prompt: bool) -> HiddenStateSpec:
        reference = ModelReference.parse(agent.model)
        checkpoint, content_id = fetch_model(reference)
        scales: dict[Path, float] = {}
        for name, scale in agent.adapters.items():
            directory = fetch_peft_adapter(lineup.adapters[name], reference)
            scales[directory] = scales.get(directory, 0) + scale
        adapter_hashes = [(hash_path(path), scale) for path, scale in scales.items() if scale]
        chats = build_chats(agent) if has_persona_prompt else base_chats
        weights_hash = hash_json([content_id, adapter_hashes])
        return HiddenStateSpec(agent, has_persona_prompt, checkpoint, scales, chats, weights_hash)

    agents = (lineup.base_agent, *lineup.debaters, *lineup.merges)
    specs = [create_spec(agent, has_persona_prompt=False) for agent in agents]
    specs += [create_spec(agent, has_persona_prompt=True) for agent in lineup.debaters]
    _validate_architectures(specs)
    return EmbeddingPlan(selection.name, settings, lineup, questions, specs)


def _validate_architectures(specs: Sequence[HiddenStateSpec]) -> None:
    """Compare each model's config with that of the base model, which is first in `specs`."""
    base_config = read_json(specs[0].checkpoint / "config.json")
    for spec in specs[1:]:
        config = read_json(spec.checkpoint / "config.json")
        for key in _ARCHITECTURE_KEYS:
            if config.get(key) != base_config.get(key):
                raise InputError(
                    f"'{spec.agent.id}' has {key} {config.get(key)}, but the base model has "
                    f"{base_config.get(key)}, so their hidden states cannot be compared.",
                    "Use a lineup whose models were fine-tuned from its base.",
                )
