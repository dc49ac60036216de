"""What an engine hands back: counts, observed values and examples, before any verdict or masking."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

ALREADY_PUBLISHED = "The destination has it already."


@dataclass
class Example:
    """A failing row, or a failing group and its first row."""

    cells: Mapping[str, Any]  # as the source holds them
    file: str | None = None
    row: int | None = None
    line: int | None = None
    index: Any = None
    path: str | None = None  # of the failing value, if it lies inside a cell
    inner: Any = None  # that value
    shifted: bool = False  # its cells may stand under the wrong columns
    fault: str | None = None  # what the reader says is wrong with the row
    note: str | None = None  # never holds a cell's value
    observed: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Hint:
    """A likely cause of a check's failures. `{example}` in the text stands for one of the values."""

    text: str
    example: str = ""


@dataclass
class Finding:
    failed_rows: int = 0
    covered_rows: int | None = None  # None if the check covers every row
    examples: list[Example] = field(default_factory=list)
    holds: bool | None = True  # for a table rule
    observed: Mapping[str, Any] | None = None
    hint: Hint | None = None
    error: str | None = None
    skipped: str | None = None


@dataclass
class Findings:
    rows: int
    by_check: Mapping[str, Finding]  # a check that found nothing may be left out
    count_failing_any: Callable[[Collection[str]], int]
    complete: bool = True  # False if part of the source could not be read
    spread_of: Callable[[Collection[str]], tuple[int, ...] | None] = lambda ids: None  # None if rows have no order
