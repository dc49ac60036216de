"""Names the directory of a partition as Spark and Hive do, and matches existing directories by value."""

import re
from collections.abc import Collection
from datetime import datetime, time
from decimal import Decimal

from rowgate.errors import DestinationError
from rowgate.gate.partitions import Partition
from rowgate.sources import hive
from rowgate.wording import quote

_ESCAPED_CHARACTERS = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]""")


def format_directory_name(partition: Partition, column_name: str) -> str:
    """Return the name of a new directory for the value of `column_name`, such as city=New York."""
    value, text = partition.values[column_name], partition.texts[column_name]
    if text == hive.NULL_DIRECTORY_VALUE:
        raise DestinationError(
            f"A directory with the value {quote(text)} is read as null, so it cannot hold that text."
        )
    if isinstance(value, Decimal):
        text = f"{Decimal(text):.{partition.contract.columns[column_name].type.scale}f}"
    elif isinstance(value, datetime | time) and value.microsecond:
        text = text.rstrip("0")
    return f"{_escape_text(column_name)}={_escape_text(text)}"


def is_directory_of_column(directory_name: str, column_name: str) -> bool:
    return column_name in hive.named_values([directory_name])


def select_directories(directory_names: list[str], partition: Partition, column_name: str) -> list[str]:
    """Return the `directory_names` that a reader parses as the partition's value of `column_name`."""
    candidates = [name for name in directory_names if is_directory_of_column(name, column_name)]
    if not candidates:
        return []
    own_name = format_directory_name(partition, column_name)
    named_values = [hive.named_values([name]) for name in (own_name, *candidates)]
    own_cell, *cells = (each[column_name] for each in hive.folder_cells(named_values, partition.contract, typed=True))
    return [
        name
        for name, cell in zip(candidates, cells, strict=True)
        if name == own_name or (not cell.value.has_nulls() and cell.value.equals(own_cell.value))
    ]


def select_partition_paths(paths: Collection[tuple[str, ...]], partition: Partition) -> set[tuple[str, ...]]:
    """Return the `paths`, each a tuple of directory names, that can hold rows of `partition`."""
    names = list({name for path in paths for name in path})
    excluded_names: set[str] = set()
    for column_name in partition.values:
        matches = set(select_directories(names, partition, column_name))
        excluded_names.update(
            name for name in names if is_directory_of_column(name, column_name) and name not in matches
        )
    return {path for path in paths if excluded_names.isdisjoint(path)}


def _escape_text(text: str) -> str:
    return _ESCAPED_CHARACTERS.sub(lambda match: f"%{ord(match[0]):02X}", text)
