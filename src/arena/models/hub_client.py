"""Configuration and error translation for huggingface_hub, which is imported lazily."""

from collections.abc import Iterator
from contextlib import contextmanager

from arena.models.reference import HubSource
from arena.system.errors import ArenaError, InputError
from arena.system.staging import CANCELLATION_ERRORS

# The HTTP library raises OverflowError for a timeout over 2**31 milliseconds.
_MAX_TIMEOUT_SECONDS = 86_400


def configure_hub_client() -> None:
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)


@contextmanager
def translate_hub_errors(source: HubSource) -> Iterator[None]:
    from huggingface_hub import errors

    configure_hub_client()
    try:
        yield
    except CANCELLATION_ERRORS:
        raise
    except errors.GatedRepoError as error:
        raise ArenaError(
            f"{source.repo} is gated.",
            f"Accept its license at https://huggingface.co/{source.repo}, then `hf auth login`.",
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"There is no directory or Hub repo '{source.repo}'.",
            "Check the spelling; a private repo needs `hf auth login`.",
        ) from error
    # errors.HTTPError is the base class of connection errors in huggingface_hub's HTTP library.
    except (OSError, errors.HTTPError) as error:  # type: ignore[attr-defined]
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise ArenaError(
            f"Cannot download {source.repo}: {reason}.",
            "Check the connection and the free disk space. The next run continues the download.",
        ) from error
