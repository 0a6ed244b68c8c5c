"""Resumable downloads into a Hub cache. huggingface_hub restarts an interrupted file."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import HfFileMetadata, constants, get_hf_file_metadata, hf_hub_url
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from rich.filesize import decimal
from tqdm import tqdm  # type: ignore[import-untyped]

from arena.models.hub_client import translate_hub_errors
from arena.models.reference import HubSource
from arena.system.errors import ArenaError
from arena.system.hardware import get_free_disk_bytes
from arena.system.hashing import hash_file
from arena.system.progress import OnProgress, Progress
from arena.system.staging import create_atomically, get_lock_path, get_staging_path

_SHA256_HEX_LENGTH = 64


class SilentProgressBar(tqdm):  # type: ignore[misc]
    """A tqdm bar that counts bytes without writing to the terminal."""

    def __init__(self, *args: Any, name: str = "", **options: Any) -> None:
        super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})


def download_blobs(
    source: HubSource, snapshot_directory: Path, names: Sequence[str], on_progress: OnProgress
) -> None:
    """Download the files `names` into the blob directory, where hf_hub_download finds them."""
    blob_directory = snapshot_directory.parents[1] / "blobs"
    blobs: dict[Path, tuple[str, int]] = {}
    for name in names:
        url = hf_hub_url(source.repo, name, revision=snapshot_directory.name)
        metadata = get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        if _is_resumable(metadata):
            blobs[blob_directory / str(metadata.etag)] = url, metadata.size or 0
    total_bytes = sum(size_bytes for _, size_bytes in blobs.values())
    missing_bytes = total_bytes - sum(map(_get_downloaded_bytes, blobs))
    if missing_bytes > (available_bytes := get_free_disk_bytes(blob_directory)):
        raise ArenaError(
            f"Downloading {source.name} needs {decimal(missing_bytes)} in {blob_directory}, "
            f"and {decimal(available_bytes)} is free.",
            "Free some space, or set HF_HOME and ARENA_HOME to directories on another disk.",
        )
    description = f"Downloading {source.name} ({decimal(total_bytes)})"

    def report_progress() -> None:
        on_progress(Progress(description, sum(map(_get_downloaded_bytes, blobs)) / total_bytes))

    for path, (url, size_bytes) in blobs.items():
        _download_blob(source, url, size_bytes, path, report_progress, on_progress)
        report_progress()


def _download_blob(
    source: HubSource,
    url: str,
    size_bytes: int,
    path: Path,
    on_chunk: Callable[[], None],
    on_progress: OnProgress,
) -> None:
    class ReportingProgressBar(SilentProgressBar):
        def update(self, n: float | None = 1) -> None:
            on_chunk()

    def append_missing_bytes(staging_path: Path) -> None:
        with translate_hub_errors(source), staging_path.open("ab") as file:
            if (offset := file.tell()) < size_bytes:
                http_get(
                    url,
                    file,
                    resume_size=offset,
                    headers=build_hf_headers(),
                    expected_size=size_bytes,
                    tqdm_class=ReportingProgressBar,
                )
        # A power failure can corrupt the part that an earlier run downloaded.
        if offset and hash_file(staging_path) != path.name:
            staging_path.unlink()
            append_missing_bytes(staging_path)

    create_atomically(path, append_missing_bytes, resume=True, on_progress=on_progress)
    get_lock_path(path).unlink(missing_ok=True)


def _is_resumable(metadata: HfFileMetadata) -> bool:
    """Return whether the file has a SHA-256 to verify and a size that plain HTTP serves."""
    etag = metadata.etag or ""
    has_sha256 = len(etag) == _SHA256_HEX_LENGTH and etag.isalnum()
    return has_sha256 and 0 < (metadata.size or 0) <= constants.MAX_HTTP_DOWNLOAD_SIZE


def _get_downloaded_bytes(path: Path) -> int:
    return next(
        (file.stat().st_size for file in (path, get_staging_path(path)) if file.exists()), 0
    )
