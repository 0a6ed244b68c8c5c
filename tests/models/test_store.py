import subprocess
import sys

import pytest

from arena.models.catalog import load_catalog
from arena.models.store import (
    fetch_gguf,
    get_pending_download_bytes,
    list_stored_models,
    remove_models,
)
from arena.system.errors import ArenaError, InputError
from tests.tiny_models import create_tiny_checkpoint


@pytest.fixture
def checkpoint(tmp_path):
    return create_tiny_checkpoint(tmp_path / "mön modèle")


def test_pending_download_size_requires_no_network(tmp_path, checkpoint, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    assert (
        get_pending_download_bytes("smollm2-1.7b:Q4_0")
        == load_catalog()["smollm2-1.7b"].download_bytes
    )
    assert get_pending_download_bytes("someone/something") is None
    assert get_pending_download_bytes(str(checkpoint)) == 0


def test_warm_start_imports_no_heavy_modules(checkpoint):
    path = fetch_gguf(f"{checkpoint}:F32")
    script = (
        "import sys; from arena.models.store import fetch_gguf; import arena.models.adapters;"
        "print(fetch_gguf(sys.argv[1]));"
        "print({'huggingface_hub', 'gguf', 'llama_cpp', 'torch', 'numpy'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, f"{checkpoint}:F32"], text=True)
    assert output.splitlines() == [str(path), "set()"]


def test_checkpoint_is_exported_again_only_after_modification(checkpoint):
    updates = []
    original_content = fetch_gguf(f"{checkpoint}:F32").read_bytes()
    fetch_gguf(f"{checkpoint}:f32", updates.append)
    assert not updates
    create_tiny_checkpoint(checkpoint, seed=1)
    assert fetch_gguf(f"{checkpoint}:F32").read_bytes() != original_content
    assert len(list_stored_models()) == 1


@pytest.mark.parametrize("end_offset", [2, 10, 2000, -1])
def test_fetch_gguf_rejects_truncated_file(tmp_path, checkpoint, end_offset):
    copy_path = tmp_path / "copy.gguf"
    copy_path.write_bytes(fetch_gguf(f"{checkpoint}:F32").read_bytes())
    assert fetch_gguf(str(copy_path)) == copy_path
    copy_path.write_bytes(copy_path.read_bytes()[:end_offset])
    with pytest.raises(InputError, match=r"truncated|not a GGUF"):
        fetch_gguf(str(copy_path))


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("smollm2-1.7", "Did you mean 'smollm2-1.7b'"),
        ("./absent.gguf", "no file or directory"),
        ("models/absent.gguf", "no file or directory"),
        ("smollm2-135m:Q9", "no quantization 'Q9'"),
        ("x" * 5000, "no model"),
        ("", "no model"),
    ],
)
def test_fetch_gguf_rejects_invalid_reference(reference, message):
    with pytest.raises(InputError, match=message):
        fetch_gguf(reference)


@pytest.mark.parametrize("description_prefix", ["Exporting", "Quantizing"])
def test_cancellation_removes_partial_files(checkpoint, arena_home, description_prefix):
    def cancel_export(progress):
        if progress.description.startswith(description_prefix) and progress.fraction:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fetch_gguf(str(checkpoint), cancel_export)
    assert not list(arena_home.rglob("*.gguf*"))


def test_unwritable_data_directory_error_names_environment_variable(
    tmp_path, checkpoint, monkeypatch
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ARENA_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(ArenaError, match="ARENA_HOME"):
        fetch_gguf(f"{checkpoint}:F32")


def test_remove_models_deletes_one_or_all_quantizations_and_keeps_source(checkpoint):
    for quant in ("F32", "F16"):
        fetch_gguf(f"{checkpoint}:{quant}")
    remove_models(f"{checkpoint}:F16")
    assert [model.quant for model in list_stored_models()] == ["F32"]
    remove_models(str(checkpoint))
    assert not list_stored_models()
    assert (checkpoint / "model.safetensors").is_file()
    with pytest.raises(InputError, match="no copy"):
        remove_models("../..")
