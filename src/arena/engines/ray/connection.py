"""Connection to an existing Ray cluster, or to a new one on this machine."""

import logging
import os
import secrets
from contextlib import AbstractContextManager, ExitStack
from typing import Any
from unittest.mock import patch

from arena.system.errors import ArenaError
from arena.system.hardware import get_usable_core_count

LOCAL_ADDRESS = "local"


def connect_to_cluster(address: str) -> Any:
    """Connect to `address` and return the `ray` module.

    Ray reads the environment at import, so it is imported here, after the variables are set.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL_ADDRESS:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # loopback only, also on Linux
        # Without authentication, any local user could run code in the cluster.
        os.environ.setdefault("RAY_AUTH_MODE", "token")
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    import ray

    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as startup_stack:
        if address == LOCAL_ADDRESS:
            options |= {"include_dashboard": False, "num_cpus": get_usable_core_count()}
            startup_stack.enter_context(disable_cloud_metadata_probe())
        try:
            ray.init(address, **options)
        except (ConnectionError, ValueError) as error:
            raise ArenaError(
                f"Cannot connect to the Ray cluster at {address}: {error}",
                "Start it with `ray start --head`, or pass --ray without an address.",
            ) from error
    return ray


def disable_cloud_metadata_probe() -> AbstractContextManager[object]:
    """Keep Ray from starting its API server process.

    Without a dashboard that process only collects usage statistics, and it queries the cloud
    providers' metadata addresses even when those are disabled.
    """
    return patch("ray._private.node.Node.start_api_server")
