"""A server's URL, and the API key configured for it."""

import os
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from arena.system.errors import InputError

API_KEY_HINT = (
    "Set NAME_API_KEY to the API key and NAME_BASE_URL to the server's URL, with any NAME."
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_DEFAULT_ENVIRONMENT = {"OPENAI_BASE_URL": "https://api.openai.com/v1"}


@dataclass(frozen=True)
class ServerAddress:
    url: str
    model: str  # empty to select the server's only model

    @classmethod
    def parse(cls, reference: str) -> Self:
        """Parse `URL#MODEL`. Error messages omit `reference`, which may contain an API key."""
        url, _, model = reference.partition("#")
        if not _parse_origin(url):
            raise InputError("The server URL is invalid.", "Use the form http://host:8000/v1.")
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise InputError(
                "A server URL is logged, so it must not contain credentials or a query.",
                API_KEY_HINT,
            )
        base_url = url.rstrip("/").removesuffix("/chat/completions")
        return cls(base_url + ("" if parts.path.strip("/") else "/v1"), model)

    @property
    def is_openai(self) -> bool:
        """Whether the `OPENAI_*` environment variables apply to this server."""
        return "OPENAI" in self._find_variable_prefixes()

    @property
    def api_key(self) -> str:
        keys = (
            os.environ.get(f"{prefix}_API_KEY", "").strip()
            for prefix in self._find_variable_prefixes()
        )
        key = next(filter(None, keys), "")
        if not (key.isascii() and key.isprintable()):  # an HTTP library error would quote it
            raise InputError(f"The API key for {self.url} must be printable ASCII.")
        return key

    def _find_variable_prefixes(self) -> list[str]:
        """Return each NAME whose `NAME_BASE_URL` has this server's scheme, host and port."""
        return [
            variable.removesuffix("_BASE_URL")
            for variable, url in sorted((_DEFAULT_ENVIRONMENT | dict(os.environ)).items())
            if variable.endswith("_BASE_URL") and _parse_origin(url) == _parse_origin(self.url)
        ]


def _parse_origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
    except ValueError, KeyError:
        return None
    return (
        (parts.scheme, parts.hostname, port)
        if parts.hostname and parts.scheme in _DEFAULT_PORTS
        else None
    )
