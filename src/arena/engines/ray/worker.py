"""The Ray actor: an engine pool, and a cache of the weights received from the driver."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from pathlib import Path

from arena.engines import loader
from arena.engines.config import EngineConfig
from arena.engines.pool import EnginePool
from arena.engines.resolved_model import ResolvedModel
from arena.models.gguf.shards import hash_weights
from arena.schema.engine import Completion, Request
from arena.system.errors import ArenaError
from arena.system.paths import get_data_directory
from arena.system.progress import ignore_progress
from arena.system.staging import create_atomically


class Worker:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._resolved_models: dict[str, ResolvedModel] = {}
        self._pool: EnginePool | None = None

    def find_weights(self, digest: str, name: str) -> str | None:
        """Return the path of a previously received file or directory, or None."""
        path = _get_cache_directory(digest) / name
        return str(path) if path.exists() else None

    def append_chunk(self, digest: str, relative_path: str, data: bytes) -> None:
        """Append `data` to a file in the staging directory for `digest`."""
        path = self._get_staging_directory(digest) / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as stream:
            stream.write(data)

    def commit_weights(self, digest: str, name: str) -> str:
        """Verify the staged weights against `digest`, move them to the cache, return the path."""
        staging_directory = self._get_staging_directory(digest)
        if hash_weights(staging_directory / name) != digest:
            raise ArenaError(f"{name} changed during its transfer to {self._name}.")
        return str(create_atomically(_get_cache_directory(digest), staging_directory.rename) / name)

    async def resolve_model(
        self, model: str, reference: str, adapters: Mapping[str, str], config: EngineConfig
    ) -> tuple[dict[str, str], bool, int]:
        """Return the `digests`, `is_small` and `max_concurrency` of the resolved model.

        `model` is the driver's reference to the weights, and `reference` is this worker's.
        """
        worker_config = self._create_worker_config(config)
        resolved_model = await asyncio.to_thread(
            loader.resolve_model, reference, adapters, worker_config, ignore_progress
        )
        self._resolved_models[model] = resolved_model
        digests = {
            model if key == reference else key: digest
            for key, digest in resolved_model.digests.items()
        }
        return digests, resolved_model.is_small, resolved_model.max_concurrency

    async def load_engines(self, config: EngineConfig) -> str:
        """Load the resolved models, unless already loaded, and return the device description."""
        if not self._pool:
            self._pool = EnginePool(self._resolved_models, self._create_worker_config(config))
            await self._pool.preload_engines(ignore_progress)
        return self._pool.device

    async def generate(
        self, model: str, request: Request, is_streaming: bool
    ) -> AsyncIterator[str | Completion]:
        assert self._pool
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        async with self._pool.acquire_engine(model) as engine:
            on_text = pieces.put_nowait if is_streaming else None
            generation_task = asyncio.create_task(engine.generate(request, on_text))
            generation_task.add_done_callback(lambda _: pieces.put_nowait(None))
            try:
                while (piece := await pieces.get()) is not None:
                    yield piece
            finally:
                generation_task.cancel()
        yield replace(generation_task.result(), worker=self._name)

    def release_kv_cache(self, question_id: str) -> None:
        if self._pool:
            self._pool.release_kv_cache(question_id)

    def _create_worker_config(self, config: EngineConfig) -> EngineConfig:
        return replace(config, ray_address=None, threads=self._threads)

    def _get_staging_directory(self, digest: str) -> Path:
        return _get_cache_directory(f".{digest}.{os.getpid()}")


def _get_cache_directory(digest: str) -> Path:
    return get_data_directory() / "cache" / "received" / digest
