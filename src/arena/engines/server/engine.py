"""The `Engine` for an OpenAI-compatible server."""

from dataclasses import replace

from arena.engines.config import EngineConfig
from arena.engines.server.address import ServerAddress
from arena.engines.server.client import ServerClient
from arena.engines.server.completion import (
    MAX_ATTEMPTS,
    request_completion,
    stream_completion,
    wait_before_retry,
)
from arena.engines.server.errors import RequestRejectedError, ResponseError, ServerOverloadedError
from arena.engines.server.limiter import ConcurrencyLimiter
from arena.engines.server.profile import ServerProfile
from arena.schema.engine import Completion, OnText, Request
from arena.system.errors import ArenaError, InputError, RequestFailedError

DEFAULT_MAX_REQUESTS = 16  # concurrent requests; --jobs overrides it


class ServerEngine:
    def __init__(
        self, address: ServerAddress, profile: ServerProfile, config: EngineConfig
    ) -> None:
        self.device = address.url
        self.capabilities = profile.capabilities
        if config.thinking:
            # A server's template may drop or reformat the reasoning of a message to be continued.
            self.capabilities = replace(self.capabilities, supports_assistant_prefix=False)
        self._client = ServerClient(address, config.timeout)
        self._profile = profile
        self._limiter = ConcurrencyLimiter(config.jobs or DEFAULT_MAX_REQUESTS)

    async def generate(self, request: Request, on_text: OnText | None = None) -> Completion:
        """Raise RequestFailedError if `request` fails while the server answers other prompts."""
        if not self._profile.supports_adapter_weights(request.adapters):
            raise InputError(
                f"{self.device} cannot mix or scale adapters.",
                "Serve the merge as a model, and set it as the lineup's merge.",
            )
        try:
            return await self._generate_within_limit(request, on_text)
        except (RequestRejectedError, ResponseError) as error:
            if await self._check_health(request):
                raise RequestFailedError(error.message, error.hint) from None
            raise

    def release_kv_cache(self, question_id: str) -> None:
        """Do nothing: the server manages its own KV cache."""

    async def close(self) -> None:
        await self._client.aclose()

    async def _generate_within_limit(self, request: Request, on_text: OnText | None) -> Completion:
        """Retry an overloaded server. Only attempts at a concurrency of 1 count as failures."""
        # Without `min_sentences`, the assistant prefix can already be a complete reply.
        allow_empty = bool(request.assistant_prefix) and not request.sampling.min_sentences
        failure_count = 0
        while True:
            async with self._limiter.acquire_slot() as admission_limit:
                try:
                    parser = await request_completion(
                        self._client, self._profile, request, on_text, allow_empty
                    )
                except ServerOverloadedError:
                    self._limiter.record_overload(admission_limit)
                    if admission_limit == 1:
                        failure_count += 1
                        if failure_count == MAX_ATTEMPTS:
                            raise
                        await wait_before_retry(failure_count)
                else:
                    self._limiter.record_success()
                    return parser.build_completion()
            if on_text:
                on_text("")

    async def _check_health(self, failed_request: Request) -> bool:
        """Return whether the server answers the probe prompt with `failed_request`'s settings."""
        request = replace(
            self._profile.create_probe_request(failed_request.sampling.temperature),
            adapters=failed_request.adapters,
        )
        try:
            async with self._limiter.acquire_slot():
                await stream_completion(self._client, self._profile, request, None)
        except ArenaError as error:
            return isinstance(error, ServerOverloadedError)
        return True
