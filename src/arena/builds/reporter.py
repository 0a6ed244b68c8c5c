"""Converting a step's progress and log lines to build events."""

import time
from dataclasses import dataclass, field

from arena.builds.events import LineLogged, OnBuildEvent, StepProgressed
from arena.system.progress import Progress

_PROGRESS_INTERVAL_SECONDS = 0.2


@dataclass
class StepReporter:
    """Emits the events of one step."""

    step_id: str
    emit: OnBuildEvent
    start_time: float = field(default_factory=time.monotonic)
    _last_description: str = ""
    _last_progress_seconds: float = 0

    @property
    def elapsed_seconds(self) -> float:
        return round(time.monotonic() - self.start_time, 2)

    def report_progress(self, progress: Progress) -> None:
        """Emit `progress`, throttled while its description is unchanged."""
        description, elapsed_seconds = progress.description, self.elapsed_seconds
        is_due = elapsed_seconds - self._last_progress_seconds >= _PROGRESS_INTERVAL_SECONDS
        if is_due or description != self._last_description:
            self._last_description, self._last_progress_seconds = description, elapsed_seconds
            self.emit(
                StepProgressed(
                    step=self.step_id,
                    text=description,
                    fraction=progress.fraction,
                    elapsed_seconds=elapsed_seconds,
                )
            )

    def log(self, text: str) -> None:
        self.emit(LineLogged(step=self.step_id, text=text))
