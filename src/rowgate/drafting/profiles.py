"""What was seen in a table, wherever it lives. A draft is composed from this alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from rowgate.contract.model import Contract
from rowgate.contract.reading import Read
from rowgate.expressions import types
from rowgate.expressions.types import DataType

MOST_ENUM_VALUES = 12
KEY_KINDS = ("integer", "string", "date")
RANGED = types.NUMERIC | types.TEMPORAL


class Occurrences(NamedTuple):
    """How often a value comes, and where it does first and last: row numbers, times, or None if rows have no order."""

    rows: int
    first: Any
    last: Any


@dataclass
class Profile:
    """A column, or the values at one place inside it."""

    type: DataType = types.ANY
    spelling: dict[str, Any] = field(default_factory=dict)
    from_text: bool = False  # the type was worked out from the cells, and not declared by the source
    filled: int = 0
    missing: int = 0
    low: Any = None
    high: Any = None
    sum: float | None = None  # of a file's numbers, to tell a row of totals by
    values: dict[str, Occurrences] | None = None  # of a string column that has few
    distinct: bool = False  # found out only for the likely keys
    personal: str | None = None  # what its values look like, if that is personal
    optional: bool = False
    items: Profile | None = None
    fields: dict[str, Profile] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)  # these never hold a value


@dataclass
class Declared:
    """What a database's catalogue says of a table. Keys are in a contract's own form."""

    description: str | None = None
    descriptions: dict[str, str] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    enums: dict[str, list[str]] = field(default_factory=dict)
    primary_key: list[str] = field(default_factory=list)
    unique_keys: list[list[str]] = field(default_factory=list)
    foreign_keys: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class TableProfile:
    rows: int
    columns: dict[str, Profile]
    read: dict[str, Any] = field(default_factory=dict)
    declared: Declared = field(default_factory=Declared)
    renamed: dict[str, str] = field(default_factory=dict)  # the contract's names, where a unit is joined to them
    remarks: list[str] = field(default_factory=list)


class Probe(Contract):
    """Stands in for the contract while the data is read for its draft."""

    if TYPE_CHECKING:

        def __init__(self, /, **options: Any) -> None: ...

    @property
    def sensitive(self) -> frozenset[str]:
        """Any column may turn out to be, so readers must quote none in their errors."""
        return frozenset({"", *self.columns})

    def setting(self, name: str, value: object) -> str:
        return f"--read {name}={value}" if name in Read.model_fields else super().setting(name, value)


def unpinned(stored: DataType) -> DataType:
    """The type that a draft gives a typed column. A width is the storage's business, and may change."""
    if stored.kind == "float" or stored.unbounded:
        return types.TYPES["number"]
    return {"integer": types.INTEGER, "null": types.ANY}.get(stored.kind, stored)
