"""A fake build for a child process. If the file `hold` exists, it starts a worker and blocks."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

BLOCK_SECONDS = 120
STEPS = [{"id": "train-poet", "title": "Fine-tune poet"}, {"id": "register", "title": "Register"}]


def build_recipe(options, emit):
    data_directory = Path(os.environ["ARENA_HOME"])
    recipe_name = options["recipe"]

    def emit_event(event_type, **fields):
        emit(json.dumps({"type": event_type, **fields}))

    emit_event("plan", recipe=recipe_name, folder=str(data_directory), steps=STEPS)
    if options.get("dry_run"):
        return
    (data_directory / "options").write_text(json.dumps(options))
    emit_event("start", step="train-poet")
    print("a [/stray] warning", file=sys.stderr, flush=True)
    for global_step, loss in enumerate((3.0, 2.5, 1.25), 1):
        emit_event("loss", step="train-poet", update=global_step, loss=loss)
        progress = {"text": "Training", "fraction": global_step / 4, "at": 30 * global_step}
        emit_event("progress", step="train-poet", **progress)
    if (data_directory / "hold").exists():
        worker = subprocess.Popen(
            [sys.executable, "-c", f"import time; time.sleep({BLOCK_SECONDS})"]
        )
        (data_directory / "pids.part").write_text(f"{os.getpid()} {worker.pid}")
        (data_directory / "pids.part").rename(data_directory / "pids")
        time.sleep(BLOCK_SECONDS)
    emit_event("finish", step="train-poet", seconds=120)
    emit_event("finish", step="register")
    emit_event("done", lineup=recipe_name)
