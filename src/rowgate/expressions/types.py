"""The types of columns and expressions."""

import re
from dataclasses import dataclass
from typing import Literal

from rowgate.wording import quote, suggestion

Kind = Literal[
    "string",
    "integer",
    "float",
    "decimal",
    "boolean",
    "date",
    "time",
    "datetime",
    "duration",
    "array",
    "object",
    "any",
    "null",
]

NUMERIC = frozenset({"integer", "float", "decimal"})
TEMPORAL = frozenset({"date", "time", "datetime", "duration"})
NESTED = frozenset({"array", "object"})
MAX_DIGITS = 38


@dataclass(frozen=True)
class DataType:
    """`name` is what a contract says; `kind` is how its values behave in expressions."""

    name: str
    kind: Kind
    precision: int = MAX_DIGITS
    scale: int = 0

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})" if self.kind == "decimal" and not self.unbounded else self.name

    @property
    def pinned(self) -> bool:
        """Whether a typed source must store exactly this width."""
        return self.name in INTEGER_RANGES or self.name in ("float32", "float64")

    @property
    def unbounded(self) -> bool:
        """Whether it is a database's decimal of any size, whose own arithmetic is left to stand."""
        return self.precision > MAX_DIGITS

    def fits(self, declared: DataType) -> bool:
        """Whether a column that is stored in this type is of the declared one."""
        if self.kind == "null" or declared.kind == "any":
            return True
        if declared.pinned:
            return self.name == declared.name
        return self.kind in NUMERIC if declared.name == "number" else self.kind == declared.kind


INTEGER_RANGES = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
}

_NAMES_BY_KIND: dict[Kind, tuple[str, ...]] = {
    "string": ("string", "yearmonth"),
    "integer": ("integer", "year", *INTEGER_RANGES),
    "float": ("number", "float32", "float64"),
    "boolean": ("boolean",),
    "date": ("date",),
    "time": ("time",),
    "datetime": ("datetime",),
    "duration": ("duration",),
    "array": ("array", "list", "geopoint"),
    "object": ("object", "geojson"),
    "any": ("any",),
}
TYPES = {name: DataType(name, kind) for kind, names in _NAMES_BY_KIND.items() for name in names}

STRING = TYPES["string"]
INTEGER = TYPES["integer"]
FLOAT = TYPES["float64"]
FLOAT32 = TYPES["float32"]
BOOLEAN = TYPES["boolean"]
DATE = TYPES["date"]
TIME = TYPES["time"]
DATETIME = TYPES["datetime"]
DURATION = TYPES["duration"]
ANY = TYPES["any"]
NULL = DataType("null", "null")
UNBOUNDED_DECIMAL = DataType("decimal", "decimal", 2 * MAX_DIGITS + 2, MAX_DIGITS + 1)

DECIMAL_SYNTAX = r"decimal\(\s*([0-9]{1,3})\s*(?:,\s*([0-9]{1,3})\s*)?\)"
_OTHER_SPELLINGS = {
    "bigint": "integer",
    "bool": "boolean",
    "double": "number",
    "float": "number",
    "int": "integer",
    "numeric": "number",
    "str": "string",
    "text": "string",
    "timestamp": "datetime",
    "varchar": "string",
}


def decimal(scale: int, precision: int = MAX_DIGITS) -> DataType:
    if not 0 <= scale <= precision <= MAX_DIGITS or precision == 0:
        raise ValueError(f"A decimal holds 1 to {MAX_DIGITS} digits, and its scale is at most its precision.")
    return DataType("decimal", "decimal", precision, scale)


def parse_type(text: object) -> DataType:
    if isinstance(text, DataType):
        return text
    if not isinstance(text, str):
        raise ValueError('A type is a name such as "string" or "integer".')
    if text in TYPES:
        return TYPES[text]
    if match := re.fullmatch(DECIMAL_SYNTAX, text):
        return decimal(int(match[2] or 0), int(match[1]))
    if text.startswith("decimal"):
        raise ValueError('Write a decimal type with its precision and scale, in quotes: "decimal(12,2)".')
    nearest = suggestion(_OTHER_SPELLINGS.get(text.lower(), text), TYPES)
    raise ValueError(f"Unknown type {quote(text)}.{nearest or ' The types are ' + ', '.join(TYPES) + '.'}")
