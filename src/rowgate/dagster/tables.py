"""Rows as a table in Dagster's metadata."""

from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from rowgate.showing import plain


def as_table(rows: Iterable[Mapping[str, Any]]) -> dg.TableMetadataValue:
    records = [{name: _cell(value) for name, value in row.items()} for row in rows]
    names = list(dict.fromkeys(name for record in records for name in record))
    return dg.MetadataValue.table(
        [dg.TableRecord({name: record.get(name) for name in names}) for record in records],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )


def _cell(value: Any) -> Any:
    shown = plain(value)
    if isinstance(shown, str):
        return shown.replace("\0", "\\x00")
    return str(shown) if isinstance(shown, int) and abs(shown) > 2**53 else shown  # a browser would round it
