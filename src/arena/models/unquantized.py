"""Resolution of references to the unquantized weights that torch loads."""

from pathlib import Path

from arena.models.adapters import fetch_peft_directory, is_different_base
from arena.models.lora import read_lora_factors, read_peft_config
from arena.models.reference import HubSource, LocalSource, ModelReference
from arena.models.store import fetch_checkpoint
from arena.system.errors import InputError
from arena.system.hashing import hash_path
from arena.system.progress import OnProgress, ignore_progress

# A build writes this file next to each exported GGUF file. It contains the checkpoint's reference.
SOURCE_FILE = "checkpoint.txt"


def fetch_unquantized(
    reference: str | ModelReference, on_progress: OnProgress = ignore_progress
) -> Path:
    """Return the safetensors directory of `reference`, ignoring any `:QUANT` suffix.

    A GGUF file that a build exported resolves to its source checkpoint.
    """
    return fetch_checkpoint(_resolve_checkpoint_reference(reference), on_progress)


def fetch_peft_adapter(reference: str | ModelReference, base: str | ModelReference) -> Path:
    """Return the directory of a plain LoRA adapter, validated against the model `base`."""
    directory = fetch_peft_directory(_resolve_checkpoint_reference(reference))
    adapter_base = read_peft_config(directory).base_model_name_or_path or ""
    if is_different_base(adapter_base, get_origin(base)):
        raise InputError(f"The adapter {reference} is for {adapter_base}, not for {base}.")
    if "lm_head" in read_lora_factors(directory):
        raise InputError(f"{directory} adapts lm_head, which cannot be scaled per token.")
    return directory


def get_content_id(reference: str | ModelReference) -> str:
    """Return an id that changes with the weights: `repo@commit`, or the hash of a directory."""
    reference = _resolve_checkpoint_reference(reference)
    source, directory = reference.source, fetch_unquantized(reference)
    return (
        f"{source.repo}@{directory.name}" if isinstance(source, HubSource) else hash_path(directory)
    )


def get_origin(reference: str | ModelReference) -> str:
    """Return the Hub repo id or the absolute local path of `reference`."""
    source = ModelReference.parse(reference).source
    return source.repo if isinstance(source, HubSource) else source.name


def _resolve_checkpoint_reference(reference: str | ModelReference) -> ModelReference:
    reference = ModelReference.parse(reference)
    source = reference.source
    if not (isinstance(source, LocalSource) and source.path.is_file()):
        return reference
    if (source_file := source.path.with_name(SOURCE_FILE)).is_file():
        return ModelReference.parse(source_file.read_text("utf-8"))
    raise InputError(
        f"{source.path} is a GGUF file, but this needs unquantized weights.",
        "Specify the safetensors directory, PEFT directory or Hub repo that it was exported from.",
    )
