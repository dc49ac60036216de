"""The keywords for a column's constraints that JSON Schema and ODCS share."""

from typing import Any

from rowgate.contract.constraints import LENGTHS, LIMITS
from rowgate.contract.model import Column
from rowgate.expressions import types
from rowgate.expressions.pattern_texts import as_search, portable
from rowgate.wording import camel_case

_UNITS = {"string": "Length", "array": "Items", "object": "Properties"}


def shared_keyword(name: str, value: Any, column: Column) -> dict[str, Any] | None:
    """None if they have none for this constraint, or for its value."""
    if name == "pattern":
        return {"pattern": as_search(portable(value))}
    if name in LENGTHS:
        return {name.removesuffix("_length") + _UNITS[column.type.kind]: value}
    if name not in LIMITS:
        return None
    bound = column.typed(value)
    return None if column.type.kind in types.NUMERIC and isinstance(bound, str) else {camel_case(name): bound}
