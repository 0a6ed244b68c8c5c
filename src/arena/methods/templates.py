"""The prompt templates: the bundled ones, with the overrides of `--prompts`."""

from collections.abc import Mapping
from pathlib import Path
from string import Template

from arena.schema.parsing import read_yaml
from arena.system.errors import InputError, suggest_name

BUNDLED_TEMPLATES_PATH = Path(__file__).with_name("prompts.yaml")


def load_templates(overrides_path: str | None = None) -> dict[str, str]:
    templates, _ = read_yaml(BUNDLED_TEMPLATES_PATH)
    if overrides_path is None:
        return templates
    overrides, get_location = read_yaml(Path(overrides_path).expanduser())
    for key, text in overrides.items():
        location = get_location((key,))
        if key not in templates:
            hint = suggest_name(str(key), templates)
            raise InputError(f"{location}: unknown prompt '{key}'.", hint)
        if not isinstance(text, str):
            raise InputError(f"{location}: '{key}' should be text.", "Put it in quotes.")
        allowed_names = Template(templates[key]).get_identifiers()
        if unknown_names := set(Template(text).get_identifiers()) - set(allowed_names):
            placeholders = ", ".join(f"${name}" for name in allowed_names) or "no placeholders"
            raise InputError(
                f"{location}: '{key}' has no ${unknown_names.pop()}.", f"It takes {placeholders}."
            )
    return templates | overrides


def fill_template(templates: Mapping[str, str], key: str, **values: object) -> str:
    """Substitute `values` in one pass, so that a `$name` inside a value stays literal."""
    return Template(templates[key]).safe_substitute(values)
