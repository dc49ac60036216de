"""What a source can tell about a table before its rows are checked."""

from dataclasses import dataclass
from typing import Literal

from rowgate.expressions.types import DataType

ROW_FAULTS = ("extra_cell", "missing_cell", "malformed")  # the kinds of check that a broken row fails


@dataclass(frozen=True)
class Stored:
    """A column as the source holds it. Its type is None in text sources, which are parsed as the contract says."""

    name: str
    type: DataType | None = None
    label: str = ""  # the source's own name for the type
    loose: bool = False  # a cell can be of another type than its column
    hidden: bool = False  # only `where` can name it
    wanted: str | None = None  # the exact type that the contract asks for, if this is not it


@dataclass(frozen=True)
class Fault:
    """Something wrong with a file, a header or a descriptor, rather than with a row."""

    kind: str
    message: str
    column: str | None = None
    status: Literal["failed", "warned", "error"] = "failed"
    file: str | None = None  # which of the table's files, if it has several


@dataclass(frozen=True)
class Layout:
    columns: tuple[Stored, ...] = ()
    faults: tuple[Fault, ...] = ()
    text: bool = False
    untyped: bool = False  # its columns have no types of their own, and take the contract's
    row_faults: tuple[str, ...] = ()  # which of ROW_FAULTS the reader looks for
    validated: bool = False  # its values are those that the contract's model made
    in_database: bool = False
    readable: bool = True
    passed: tuple[str, ...] = ()  # the kinds of fault that were looked for outside the table, such as hash
