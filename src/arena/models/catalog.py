"""The catalog of models that can be referenced by a short name."""

from functools import cache
from typing import Annotated

from pydantic import Field

from arena.schema.options import ReplyStyle
from arena.schema.parsing import load_yaml
from arena.schema.record import Name, Record
from arena.system.paths import get_bundled_directory

DEFAULT_QUANT = "Q8_0"  # 4-bit quantization changes a third of a small model's answers


class CatalogEntry(Record):
    name: Name
    repo: str
    revision: str | None = None
    quant: str = DEFAULT_QUANT
    download_bytes: Annotated[int, Field(alias="size")]
    license: Annotated[str, Field(alias="licence")]
    is_tested: Annotated[bool, Field(alias="tested")] = False
    style: ReplyStyle = "free"


class _CatalogFile(Record):
    models: tuple[CatalogEntry, ...]


@cache
def load_catalog() -> dict[str, CatalogEntry]:
    catalog_file = load_yaml(_CatalogFile, get_bundled_directory("models") / "catalogue.yaml")
    return {entry.name: entry for entry in catalog_file.models}
