"""Reading a user's mergekit configuration file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from arena.schema.parsing import KeyPath, read_yaml
from arena.system.errors import InputError, suggest_name

MergekitConfig = dict[str, Any]

_MERGE_KEYS = ("merge_method", "base_model", "models", "slices", "modules", "parameters", "dtype")
# Ignored: every input has the base's vocabulary, and the output gets its tokenizer and template.
_TOKENIZER_KEYS = ("tokenizer_source", "tokenizer", "chat_template")


def read_mergekit_config(path: Path, on_model: Callable[[str], None]) -> MergekitConfig:
    """Read and validate the file, and pass each model that it names to `on_model`."""
    document, get_location = read_yaml(path)
    for key in document:
        if key not in (*_MERGE_KEYS, "out_dtype", *_TOKENIZER_KEYS):
            hint = suggest_name(str(key), _MERGE_KEYS)
            raise InputError(f"{get_location((key,))}: unknown key '{key}'.", hint)
    if "merge_method" not in document:
        raise InputError(f"{path}: 'merge_method' is missing.")

    def validate_model(model: object, keys: KeyPath) -> str:
        if not isinstance(model, str):
            raise InputError(
                f"{get_location(keys)}: '{keys[-1]}' must be a string: MODEL or MODEL+ADAPTER."
            )
        on_model(model)
        return model

    config = {key: value for key, value in document.items() if key not in _TOKENIZER_KEYS}
    return replace_models(config, validate_model)


def replace_models(
    config: MergekitConfig, replace: Callable[[Any, KeyPath], object]
) -> MergekitConfig:
    """Return a copy of `config` with each model replaced by `replace(model, key_path)`."""

    def visit_value(value: object, keys: KeyPath) -> Any:
        if keys[-1] in ("model", "base_model") and value is not None:
            return replace(value, keys)
        if isinstance(value, Mapping):
            return {key: visit_value(item, (*keys, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [visit_value(item, (*keys, index)) for index, item in enumerate(value)]
        return value

    return {key: visit_value(value, (key,)) for key, value in config.items()}
