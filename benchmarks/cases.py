"""What a contestant is told. It crosses into other environments, so it holds nothing but built-in types."""

from dataclasses import dataclass
from pathlib import Path

Faults = dict[str, int]


@dataclass(frozen=True)
class Case:
    contract: dict
    truth: Faults
    rows: int
    source: str  # frame, pandas, Parquet, CSV, xlsx or PostgreSQL
    path: Path  # a frame is loaded from here before the timing
    parent: Path | None
    folder: Path
    url: str = ""


def in_memory(case: Case) -> object:
    """The frame, or the path of a file."""
    if case.source not in ("frame", "pandas"):
        return case.path
    frame = loaded(case.path)
    return frame.to_pandas() if case.source == "pandas" else frame


def loaded(path: Path | None) -> object:
    import polars as pl

    return path and pl.read_ipc(path.read_bytes()).rechunk()
