"""Training on several devices or hosts, through `accelerate launch` and ssh."""

import shlex
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from arena.builds.recipe import TrainingConfig
from arena.system.errors import ArenaError


def build_launcher_arguments(training: TrainingConfig) -> list[list[str]]:
    """Return the arguments between `python` and `-m MODULE` for each host, the local one first."""
    if training.processes == 1:
        return [[]]
    hosts = training.hosts or ("127.0.0.1",)
    with socket.socket() as port_socket:
        port_socket.bind(("127.0.0.1", 0))
        port = port_socket.getsockname()[1]
    # --multi_gpu only selects torch's launcher, which also supports CPUs. The trainer configures
    # the devices and the precision.
    arguments = [
        *("-m", "accelerate.commands.launch", "--multi_gpu", "--same_network"),
        *("--mixed_precision=no", "--dynamo_backend=no", "--rdzv_backend=static"),
        *(f"--num_processes={training.processes}", f"--num_machines={len(hosts)}"),
        *(f"--main_process_ip={hosts[0]}", f"--main_process_port={port}"),
    ]
    return [[*arguments, f"--machine_rank={rank}"] for rank in range(len(hosts))]


@contextmanager
def run_on_hosts(
    host_commands: Sequence[tuple[str, Sequence[str]]],
    environment: Mapping[str, str],
    on_failure: Callable[[], None],
) -> Iterator[None]:
    """Run each host's command over ssh, with `environment`, until the context exits.

    If a command fails, call `on_failure` from another thread, because the other hosts would block
    until a timeout of many minutes, and raise ArenaError on exit.
    """
    error_messages = []
    assignments = [f"{name}={value}" for name, value in environment.items()]

    def monitor_host(host: str, process: subprocess.Popen[str]) -> None:
        lines = [line for line in process.stdout or () if line.strip()]
        if process.wait() > 0:
            error_messages.append(f"Training on {host} failed: {''.join(lines[-1:]).strip()}")
            on_failure()

    with ExitStack() as stack:
        for host, command in host_commands:
            process = subprocess.Popen(
                ["ssh", "-o", "BatchMode=yes", host, shlex.join(["env", *assignments, *command])],
                stdin=subprocess.PIPE,  # the remote worker exits at EOF
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            threading.Thread(target=monitor_host, args=(host, process), daemon=True).start()
        yield
        if error_messages:
            raise ArenaError(
                error_messages[0],
                "Each of train.hosts requires key-based ssh login and the same file paths.",
            )
