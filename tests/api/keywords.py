import inspect
from typing import get_args, get_type_hints


def list_keywords(function):
    """Return the parameter names of `function`, with `**options` expanded to its keys."""
    names = set(inspect.signature(function).parameters)
    if "options" in names:
        [options_type] = get_args(get_type_hints(function)["options"])
        names |= get_type_hints(options_type).keys()
    return names - {"options"}
