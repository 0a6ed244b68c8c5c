"""The state of a build, accumulated from its events for display."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from arena.builds.events import (
    BuildEvent,
    BuildFailed,
    BuildFinished,
    BuildPlanned,
    LineLogged,
    LossMeasured,
    PlannedStep,
    StepFinished,
    StepMetrics,
    StepProgressed,
    StepStarted,
)

MAX_LOG_LINES = 500

StepStatus = Literal["waiting", "running", "done", "skipped", "failed"]


@dataclass
class StepState:
    plan: PlannedStep
    status: StepStatus = "waiting"
    text: str = ""
    fraction: float | None = None
    remaining_seconds: float | None = None  # of the phase that `text` describes
    seconds: float = 0
    losses: dict[int, float] = field(default_factory=dict)  # by global step
    validation_losses: dict[int, float] = field(default_factory=dict)
    path: str | None = None
    metrics: StepMetrics = field(default_factory=dict)
    _phase_start: StepProgressed | None = None

    def update_progress(self, event: StepProgressed) -> None:
        # The rate is measured from a phase's first event, whose fraction is above 0 on resume.
        start = self._phase_start
        if not start or start.fraction is None or start.text != event.text:
            start = self._phase_start = event
        self.text, self.fraction, self.seconds = event.text, event.fraction, event.elapsed_seconds
        self.remaining_seconds = None
        if event.fraction and start.fraction is not None and event.fraction > start.fraction:
            elapsed_seconds = event.elapsed_seconds - start.elapsed_seconds
            total_seconds = elapsed_seconds / (event.fraction - start.fraction)
            self.remaining_seconds = total_seconds * (1 - event.fraction)


@dataclass
class BuildState:
    recipe: str = ""
    directory: str = ""
    steps: dict[str, StepState] = field(default_factory=dict)  # in execution order
    log: deque[str] = field(default_factory=lambda: deque(maxlen=MAX_LOG_LINES))
    is_finished: bool = False
    lineup: str | None = None  # the --lineup value, set once it is registered
    error: BuildFailed | None = None

    @property
    def current_step(self) -> StepState | None:
        return next((step for step in self.steps.values() if step.status == "running"), None)

    def apply(self, event: BuildEvent) -> None:
        match event:
            case BuildPlanned():
                self.recipe, self.directory = event.recipe, event.directory
                self.steps = {step.id: StepState(step) for step in event.steps}
            case StepStarted():
                self.steps[event.step].status = "running"
            case StepProgressed():
                self.steps[event.step].update_progress(event)
            case LossMeasured():
                step = self.steps[event.step]
                losses = step.validation_losses if event.is_validation else step.losses
                losses[event.global_step] = event.loss
            case LineLogged():
                self.log.append(event.text)
            case StepFinished():
                step = self.steps[event.step]
                step.status = "skipped" if event.is_skipped else "done"
                step.fraction, step.remaining_seconds, step.seconds = 1, None, event.seconds
                step.path, step.metrics = event.path, event.metrics
            case BuildFinished():
                self.is_finished, self.lineup = True, event.lineup
            case BuildFailed():
                self.error = event
                if running_step := self.current_step:
                    running_step.status = "failed"
