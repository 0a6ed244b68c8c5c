"""The `teach` step: generate each persona's training data with a teacher model."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from arena.builds.events import StepMetrics
from arena.builds.recipe import Persona, Recipe
from arena.builds.recipe_files import BUILT_IN_SOURCES
from arena.builds.reporter import StepReporter
from arena.builds.resource_estimates import ResourceEstimate, estimate_distillation
from arena.builds.steps.base import CachedStep
from arena.config.settings import Settings
from arena.models.reference import LocalSource, ModelReference
from arena.system.hashing import hash_path


class DistillationStep(CachedStep):
    is_resumable = True

    def __init__(self, recipe: Recipe, personas: Sequence[Persona], settings: Settings) -> None:
        super().__init__(recipe, "teach", "Teach")
        self._config = recipe.distillation
        self._teacher = ModelReference.parse(self._config.teacher or recipe.base_model)
        self._personas = [persona.to_entry() for persona in personas]
        self._settings = settings

    def estimate_resources(self, parameter_count: int | None) -> ResourceEstimate:
        # The estimate of the fetch step already includes the download of the base model.
        return estimate_distillation(self._teacher, include_download=bool(self._config.teacher))

    def get_inputs(self) -> dict[str, Any]:
        paths = [] if self._config.source in BUILT_IN_SOURCES else [Path(self._config.source)]
        if not self._teacher.is_server and isinstance(source := self._teacher.source, LocalSource):
            paths.append(source.path)
        return self._config.model_dump() | {
            "teacher": self._teacher.text,
            "personas": [persona.model_dump() for persona in self._personas],
            "seed": self.recipe.seed,
            "files": [hash_path(path) for path in paths],
        }

    def write_output(self, staging_path: Path, reporter: StepReporter) -> StepMetrics:
        from arena.builds.distillation.training_data import DistillationJob, generate_training_data

        job = DistillationJob(self._config, self._teacher, self._personas, self.recipe.seed)
        asyncio.run(
            generate_training_data(job, self._settings, staging_path, reporter.report_progress)
        )
        return {}
