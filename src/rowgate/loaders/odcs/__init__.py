"""The Open Data Contract Standard, version 3."""

from typing import Any


def is_odcs(data: Any) -> bool:
    if not isinstance(data, dict) or "columns" in data:
        return False
    return (
        data.get("kind") == "DataContract"
        or "dataContractSpecification" in data
        or {"apiVersion", "schema"} <= set(data)
    )
