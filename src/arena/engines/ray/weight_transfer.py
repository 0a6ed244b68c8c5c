"""Transfer of local weights from the driver to workers on other nodes."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from arena.engines.ray.cluster import WorkerHandle
from arena.models.gguf.header import list_shard_paths
from arena.models.gguf.shards import hash_weights
from arena.models.reference import LocalSource, ModelReference
from arena.system.hashing import list_visible_files

_CHUNK_BYTES = 64_000_000


async def transfer_weights(worker: WorkerHandle, reference: ModelReference) -> str:
    """Send local weights to `worker` if it lacks them, and return the reference valid there.

    Workers download Hub weights themselves.
    """
    source = reference.source
    location = source.name
    if worker.is_remote and isinstance(source, LocalSource):
        location = await _upload_path(worker, source.path)
    return f"{location}:{source.quant}" if source.quant else location


async def _upload_path(worker: WorkerHandle, path: Path) -> str:
    digest = await asyncio.to_thread(hash_weights, path)
    if not (remote_path := await worker.actor.find_weights.remote(digest, path.name)):
        for relative_path, data in _read_chunks(path):
            await worker.actor.append_chunk.remote(digest, relative_path, data)
        remote_path = await worker.actor.commit_weights.remote(digest, path.name)
    return str(remote_path)


def _read_chunks(path: Path) -> Iterator[tuple[str, bytes]]:
    relative_paths = (
        [f"{path.name}/{name}" for name in list_visible_files(path)]
        if path.is_dir()
        else [shard_path.name for shard_path in list_shard_paths(path)]
    )
    for relative_path in relative_paths:
        yield relative_path, b""  # creates the file even if it is empty
        with (path.parent / relative_path).open("rb") as file:
            while data := file.read(_CHUNK_BYTES):
                yield relative_path, data
