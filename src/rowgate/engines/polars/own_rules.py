"""Runs the rules that users wrote as Polars expressions. They may look across rows, so they get the whole table."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from rowgate.batches import value_of
from rowgate.checks.shapes import PolarsCheck
from rowgate.engines.findings import Finding
from rowgate.engines.polars.parts import Parts
from rowgate.errors import SourceError
from rowgate.wording import WITHHELD, shorten


def broken_rows(checks: Sequence[PolarsCheck], table: Parts, sensitive: bool) -> Mapping[str, pl.Series | Finding]:
    """For each check, the rows that fail it, or why it could not run."""
    try:
        columns = checks[0].exact
        declared = table.map(lambda part: pl.DataFrame([_as_declared(part, *column) for column in columns.items()]))
        fails = [(~check.holds.fill_null(True)).alias(f"{at}:fails") for at, check in enumerate(checks)]
        masks = declared.query(lambda rows: rows.with_columns(fails).drop(pl.selectors.by_name(*columns))).get_columns()
        if len(masks) != len(checks) or any(mask.dtype != pl.Boolean for mask in masks):
            raise TypeError("A rule must give one Boolean for each row")
        return {check.id: mask for check, mask in zip(checks, masks, strict=True)}
    except SourceError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # a rule can call any Python function
        if len(checks) > 1:
            return {check.id: broken_rows([check], table, sensitive)[check.id] for check in checks}
        cause = WITHHELD if sensitive else shorten(str(error).strip().partition("\n")[0])
        return {checks[0].id: Finding(error=f"Polars could not run it ({type(error).__name__}). {cause}")}


def _as_declared(table: pl.DataFrame, name: str, exact: Any) -> pl.Series:
    """Text sources and pandas do not have the schema's own types."""
    dtype = exact.dtype
    values: pl.Series | None = table.get_column(value_of(name), default=None)
    if values is None:
        return pl.Series(name, dtype=dtype).clear(table.height)
    if not exact.validate_dtype(values.dtype):
        in_json = values.dtype == pl.String and dtype.is_nested()
        values = values.str.json_decode(dtype) if in_json else values.cast(dtype, strict=False)
    return pl.Series(name, values)
