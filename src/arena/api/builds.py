"""Building a recipe."""

import math
from collections.abc import Mapping, Sequence
from os import fspath
from pathlib import Path

import yaml

from arena.api.boundary import public_function
from arena.api.conversion import extract_setting_flags
from arena.api.options import RayAddress, StrPath
from arena.builds.events import (
    BuildEvent,
    BuildFinished,
    OnBuildEvent,
    StepFinished,
    StepMetrics,
)
from arena.builds.plan import BuildPlan
from arena.builds.recipe_files import load_recipe
from arena.builds.runner import check_requirements, get_step_statuses, run_build
from arena.config.settings import load_settings
from arena.schema.record import Record
from arena.system.errors import InputError

Overrides = str | Sequence[str] | Mapping[str, object]


class BuildResult(Record):
    recipe: str
    directory: Path
    lineup: str | None  # None if `until` or `dry_run` ended the build before it was registered
    executed_steps: tuple[str, ...]  # the ids of those that were not up to date
    metrics: dict[str, StepMetrics]  # by step id

    def __repr__(self) -> str:
        return (
            f"<BuildResult {self.recipe}: lineup={self.lineup!r}, "
            f"{len(self.executed_steps)} steps executed>"
        )

    __str__ = __repr__


@public_function
def build_recipe(
    recipe: StrPath,
    *,
    set: Overrides | None = (),
    until: str | None = None,
    dry_run: bool = False,
    data_dir: StrPath | None = None,
    ray: RayAddress | None = None,
    on_event: OnBuildEvent | None = None,
) -> BuildResult:
    """Execute the steps of `recipe` that are not up to date, and register its lineup.

    `recipe` is a name or a file. `set` maps dotted keys to values, as in `{"train.epochs": 3}`, or
    lists `KEY=VALUE` strings. `dry_run` sends only the BuildPlanned event, and checks that memory,
    disk space and packages suffice.
    """
    settings = load_settings(extract_setting_flags({"data_dir": data_dir, "ray": ray}))
    plan = BuildPlan(load_recipe(fspath(recipe), _format_overrides(set)), settings)
    finished_steps: list[StepFinished] = []
    lineup_name = None

    def handle_event(event: BuildEvent) -> None:
        nonlocal lineup_name
        if isinstance(event, StepFinished):
            finished_steps.append(event)
        elif isinstance(event, BuildFinished):
            lineup_name = event.lineup
        if on_event:
            on_event(event)

    if dry_run:
        planned = get_step_statuses(plan, until)
        handle_event(planned)
        check_requirements(plan, planned)
    else:
        run_build(plan, handle_event, until)
    return BuildResult(
        recipe=plan.recipe.name,
        directory=plan.directory,
        lineup=lineup_name,
        executed_steps=tuple(event.step for event in finished_steps if not event.is_skipped),
        metrics={event.step: event.metrics for event in finished_steps if event.metrics},
    )


def _format_overrides(overrides: Overrides | None) -> Sequence[str]:
    """Return `overrides` in the syntax of --set."""
    if isinstance(overrides, str):
        return [overrides]
    if isinstance(overrides, Mapping):
        return [f"{key}={_format_yaml_value(key, value)}" for key, value in overrides.items()]
    return overrides or ()


def _format_yaml_value(key: str, value: object) -> str:
    try:
        text = yaml.safe_dump(
            value, default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf
        )
    except yaml.YAMLError as error:
        raise InputError(
            f"--set {key}: the value must consist of numbers, strings, lists and dicts."
        ) from error
    return text.removesuffix("...\n").rstrip("\n")  # `...` ends a document that is one scalar
