"""The input of a fine-tuning worker."""

from pathlib import Path

from arena.builds.recipe import TrainingConfig
from arena.schema.record import Record


class TrainJob(Record):
    base_directory: Path
    base_name: str  # stored in the adapter's config
    training_path: Path
    validation_path: Path | None  # None splits the validation examples from `training_path`
    config: TrainingConfig
    seed: int
    output_directory: Path

    @property
    def checkpoint_directory(self) -> Path:
        return self.output_directory / "checkpoints"
