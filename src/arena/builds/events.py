"""Build events. `arena build --json` prints one per line."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from arena.schema.record import Record

StepMetrics = dict[str, float]  # by metric name


class PlannedStep(Record):
    id: str  # `fetch`, `teach`, `train-PERSONA`, `merge-NAME`, `export-NAME` or `register`
    title: str
    # Whether the step is up to date and will be skipped.
    is_done: Annotated[bool, Field(alias="done")] = False
    # Both are estimates, and None until the model is downloaded.
    disk_bytes: Annotated[int | None, Field(alias="disk")] = 0
    memory_bytes: Annotated[int | None, Field(alias="memory")] = 0


class BuildPlanned(Record):
    """The first event of a build, and the only event of --dry-run."""

    type: Literal["plan"] = "plan"
    format: Literal[1] = 1
    recipe: str
    directory: Annotated[str, Field(alias="folder")]
    steps: tuple[PlannedStep, ...]


class StepStarted(Record):
    type: Literal["start"] = "start"
    step: str


class StepProgressed(Record):
    type: Literal["progress"] = "progress"
    step: str
    text: str
    fraction: float | None = None
    elapsed_seconds: Annotated[float, Field(alias="at")]  # since the step started


class LossMeasured(Record):
    """A resumed training run first re-emits the losses that precede its checkpoint."""

    type: Literal["loss"] = "loss"
    step: str
    global_step: Annotated[int, Field(alias="update")]  # 0 is before training
    loss: float
    is_validation: Annotated[bool, Field(alias="held_out")] = False


class LineLogged(Record):
    type: Literal["log"] = "log"
    step: str
    text: str  # unsanitized: apply `sanitize_text` before display


class StepFinished(Record):
    type: Literal["finish"] = "finish"
    step: str
    is_skipped: Annotated[bool, Field(alias="skipped")] = False
    seconds: float = 0
    path: str | None = None
    metrics: Annotated[StepMetrics, Field(alias="results")] = {}


class BuildFinished(Record):
    type: Literal["done"] = "done"
    lineup: str | None  # None if --until stopped the build before `register`


class BuildFailed(Record):
    """A killed build, or one with an invalid recipe, emits neither this nor BuildFinished."""

    type: Literal["error"] = "error"
    message: Annotated[str, Field(alias="cause")]
    hint: Annotated[str, Field(alias="fix")] = ""


BuildEvent = (
    BuildPlanned
    | StepStarted
    | StepProgressed
    | LossMeasured
    | LineLogged
    | StepFinished
    | BuildFinished
    | BuildFailed
)
OnBuildEvent = Callable[[BuildEvent], None]


def parse_event(line: str | bytes) -> BuildEvent:
    """Raise ValueError if `line` is not a build event."""
    return _get_event_adapter().validate_json(line)


@cache
def _get_event_adapter() -> TypeAdapter[BuildEvent]:
    return TypeAdapter(Annotated[BuildEvent, Field(discriminator="type")])
