"""Downloads from a mock Hub on loopback."""

import shutil

import pytest

from arena.models.adapters import fetch_adapter
from arena.models.store import fetch_checkpoint, fetch_gguf, get_pending_download_bytes
from arena.system.errors import ArenaError, InputError
from tests.mock_hub import read_files
from tests.tiny_models import create_tiny_adapter

pytestmark = pytest.mark.slow

SECOND_SHARD = "model-00002-of-00002.safetensors"


def test_checkpoint_is_downloaded_once_without_code_or_pickles(hub):
    updates = []
    fetch_gguf("maker/tiny:F32", updates.append)
    fractions = [
        update.fraction
        for update in updates
        if update.description.startswith("Downloading maker/tiny")
    ]
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert not any(path.endswith((".bin", ".py")) for path in hub.requests)

    hub.requests.clear()
    assert get_pending_download_bytes("maker/tiny:F16") == 0
    fetch_gguf("maker/tiny:F16")
    assert not hub.requests


def test_truncated_download_is_not_cached(hub):
    hub.truncated_file = SECOND_SHARD
    with pytest.raises(ArenaError, match="Cannot download maker/tiny"):
        fetch_gguf("maker/tiny:F32")
    assert get_pending_download_bytes("maker/tiny") is None
    hub.truncated_file = None
    assert read_files(fetch_checkpoint("maker/tiny")).items() < hub.repos["maker/tiny"].items()


def interrupt_download(hub, reference, file_name):
    hub.truncated_file = file_name
    with pytest.raises(ArenaError, match="next run continues"):
        fetch_gguf(reference)
    hub.truncated_file = None


def test_interrupted_download_resumes_at_byte_offset(hub):
    interrupt_download(hub, "maker/tiny:F32", SECOND_SHARD)
    assert read_files(fetch_checkpoint("maker/tiny")).items() < hub.repos["maker/tiny"].items()
    assert hub.range_offsets == {SECOND_SHARD: len(hub.repos["maker/tiny"][SECOND_SHARD]) // 2}


def test_interrupted_gguf_download_resumes_and_removes_blob_cache(hub, tmp_path, arena_home):
    content = fetch_gguf(f"{tmp_path / 'model'}:F32").read_bytes()
    hub.repos["maker/gguf"] = {"tiny-Q8_0.gguf": content}
    interrupt_download(hub, "maker/gguf", "tiny-Q8_0.gguf")
    assert fetch_gguf("maker/gguf").read_bytes() == content
    assert hub.range_offsets == {"tiny-Q8_0.gguf": len(content) // 2}
    assert not list(arena_home.rglob("blobs"))


def test_corrupt_partial_file_is_downloaded_again(hub, tmp_path):
    interrupt_download(hub, "maker/tiny:F32", SECOND_SHARD)
    (partial_file,) = (tmp_path / "hub").rglob("*.draft")
    partial_file.write_bytes(bytes(partial_file.stat().st_size))
    assert read_files(fetch_checkpoint("maker/tiny")).items() < hub.repos["maker/tiny"].items()


def test_download_rejects_insufficient_disk_space(hub, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ArenaError, match=r"needs .* and 100.0 kB is free"):
        fetch_checkpoint("maker/tiny")


def test_download_clamps_overflowing_timeout(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    assert (fetch_checkpoint("maker/tiny") / SECOND_SHARD).is_file()


def test_cancellation_aborts_download(hub):
    def cancel_download(progress):
        if progress.fraction > 0.2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fetch_gguf("maker/tiny", cancel_download)
    assert get_pending_download_bytes("maker/tiny") is None


def test_gguf_repo_selects_requested_quantization(hub, tmp_path):
    f16_content, f32_content = (
        fetch_gguf(f"{tmp_path / 'model'}:{quant}").read_bytes() for quant in ("F16", "F32")
    )
    hub.repos["maker/gguf"] = {
        "mmproj-Q8_0.gguf": b"",
        "tiny-Q2_K.gguf": b"",
        "tiny.q4_k_m.gguf": f16_content,
        "big/tiny-IQ3_M-00001-of-00002.gguf": f32_content,
        "big/tiny-IQ3_M-00002-of-00002.gguf": f16_content,
    }
    assert fetch_gguf("maker/gguf").read_bytes() == f16_content
    first_shard = fetch_gguf("maker/gguf:iq3_m")
    assert (first_shard.read_bytes(), len(list(first_shard.parent.iterdir()))) == (f32_content, 2)
    with pytest.raises(InputError, match="no Q4_K_S file"):
        fetch_gguf("maker/gguf:Q4_K_S")


def test_adapter_is_downloaded_from_hub(hub, tmp_path):
    directory = create_tiny_adapter(tmp_path / "adapter", tmp_path / "model")
    hub.repos["maker/adapter"] = read_files(directory)
    base = fetch_gguf("maker/tiny:F32")
    assert fetch_adapter("maker/adapter", base) == fetch_adapter(str(directory), base)
