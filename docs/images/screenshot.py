"""Render the final frame of a saved debate as an image. No model is loaded.

    python docs/images/screenshot.py RUN docs/images/debate.png [--size 150 42]

The file extension selects SVG or PNG. PNG requires `rsvg-convert` and the DejaVu Sans Mono font.
"""

import argparse
import asyncio
import subprocess
from pathlib import Path

from arena.runlog.replay import load_recording
from arena.runlog.store import find_run
from arena.tui.app import ArenaApp
from arena.tui.screens.replay import ReplayScreen


async def render_svg(run_reference: str, question_id: str | None, size: tuple[int, int]) -> str:
    app = ArenaApp(
        replay_screen=ReplayScreen(
            load_recording(find_run(run_reference), question_id), start_at_end=True
        )
    )
    async with app.run_test(size=size) as pilot:
        await pilot.pause(1)
        return app.export_screenshot()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run")
    parser.add_argument("file", type=Path)
    parser.add_argument("--question", metavar="ID")
    parser.add_argument("--size", type=int, nargs=2, default=(150, 42), metavar=("COLUMNS", "ROWS"))
    args = parser.parse_args()
    svg = asyncio.run(render_svg(args.run, args.question, tuple(args.size)))
    if args.file.suffix == ".svg":
        args.file.write_text(svg, "utf-8")
        return
    # librsvg loads no web font and ignores textLength. At 20.26px, a DejaVu glyph fills a cell.
    svg = svg.replace("Fira Code", "DejaVu Sans Mono")
    svg = svg.replace("font-size: 20px", "font-size: 20.26px")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    subprocess.run(["rsvg-convert", "-o", args.file], input=svg.encode(), check=True)


if __name__ == "__main__":
    main()
