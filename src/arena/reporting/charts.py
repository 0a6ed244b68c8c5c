"""Charts as PNG files. They need matplotlib, from the `plots` extra."""

import io
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from arena.system.atomic_files import write_atomically
from arena.system.errors import InputError
from arena.system.hashing import hash_json

Axes = Any
Chart = Callable[[Axes], None]

_STYLE = {
    "text.parse_math": False,  # a $ in a subject or a file name is literal text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def save_charts(
    charts: Mapping[str, Chart],
    title: str,
    output_directory: Path,
    source_id: str | None = None,
    omitted_names: Iterable[str] = (),
) -> list[Path]:
    """Write `charts`, unless the directory has a chart of another `source_id` (default: `title`).

    `omitted_names` are the charts that another source can have, and this one does not.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    if output_directory.is_file():
        raise InputError(f"--figures {output_directory} is a file.", "Pass a directory.")
    source_tag = f"arena {hash_json(source_id or title)}"
    for name in (*charts, *omitted_names):
        path = output_directory / f"{name}.png"
        if path.is_file() and source_tag.encode() not in path.read_bytes():
            raise InputError(
                f"--figures: {path} exists, and is not a chart of these results.",
                "Pass another directory, or delete the charts in this one.",
            )
    paths = []
    with rc_context(_STYLE):
        for name, draw_chart in charts.items():
            figure, buffer = Figure(figsize=(8, 4.5), layout="constrained"), io.BytesIO()
            axes = figure.subplots()
            axes.set_title(title)
            draw_chart(axes)
            if axes.get_legend_handles_labels()[0]:
                figure.legend(loc="outside right center")
            figure.savefig(buffer, format="png", dpi=150, metadata={"Source": source_tag})
            paths.append(write_atomically(output_directory / f"{name}.png", buffer.getvalue()))
    return paths
