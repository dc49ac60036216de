"""Runs `query` rules on a frame, in a DuckDB that can reach nothing else."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import polars as pl

from rowgate.batches import streamed, value_of
from rowgate.checks.plan import Plan
from rowgate.checks.shapes import QueryCheck
from rowgate.databases.session import QueryFailed
from rowgate.databases.systems.duckdb import DuckDBSession
from rowgate.engines.findings import Finding
from rowgate.engines.polars.evaluate import compute_one
from rowgate.engines.polars.parts import Parts
from rowgate.engines.polars.translate import Translator, dtype_of
from rowgate.engines.queries import QueryRule
from rowgate.errors import ContractError, SourceError
from rowgate.expressions.types import MAX_DIGITS
from rowgate.extras import library
from rowgate.wording import quote

_SEALED = {
    **dict.fromkeys(("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"), False),
    "python_enable_replacements": False,
    "temp_directory": "",
}
_UNKNOWN_TO_DUCKDB: dict[object, Any] = {
    pl.Int128: pl.Decimal(MAX_DIGITS, 0),
    pl.UInt128: pl.Decimal(MAX_DIGITS, 0),
    pl.Float16: pl.Float32,
    pl.Null: pl.Int32,  # as DuckDB itself stores a column of NULLs
}


class ArrowStream:
    """DuckDB reads this without pyarrow, which it would import for a frame."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        rows: Any = self._frame.collect_batches(lazy=True) if isinstance(self._frame, pl.LazyFrame) else self._frame
        return rows.__arrow_c_stream__(requested_schema)


def measure_query(check: QueryCheck, plan: Plan, table: Parts, samples: int, timeout: float | None) -> Finding:
    if clash := _named_ambiguously(check.visible, check.rule.query or ""):
        return Finding(error=f"DuckDB cannot tell apart the columns that differ from {quote(clash)} only in case.")
    harmless = set(check.visible) - plan.sensitive if plan.sensitive else None

    def visible(part: pl.DataFrame) -> pl.DataFrame:
        covered = part.filter(compute_one(part, Translator(part.schema)(check.covers))) if check.covers else part
        return pl.DataFrame([_column(covered, name, plan) for name in check.visible])

    this = table.map(visible)
    try:
        with ExitStack() as cleanup:
            rows = this.model if this.count == 1 else cleanup.enter_context(streamed(this.read, this.model.schema))
            connection = cleanup.enter_context(library("duckdb", "duckdb").connect(config=_SEALED))
            connection.register("rowgate_rows", ArrowStream(rows))
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET lock_configuration = true")
            session = DuckDBSession(connection, {}, cleanup, timeout)
            return QueryRule(check, session, "SELECT * FROM rowgate_rows", harmless).measure(samples)
    except QueryFailed as failure:
        return Finding(error=failure.explain(bool(plan.sensitive)))
    except (ContractError, SourceError) as error:
        return Finding(error=str(error))


def _column(table: pl.DataFrame, name: str, plan: Plan) -> pl.Series:
    if value_of(name) not in table:
        return pl.Series(name, dtype=dtype_of(plan.columns[name])).clear(table.height)
    values = table[value_of(name)].alias(name)
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if values.dtype in (pl.Categorical, pl.Enum, pl.Object):
        return values.cast(pl.String, strict=False)
    return values.cast(_readable(values.dtype))


def _readable(dtype: Any) -> Any:
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(_readable(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _readable(field.dtype) for field in dtype.fields})
    return _UNKNOWN_TO_DUCKDB.get(type(dtype), dtype)


def _named_ambiguously(names: Sequence[str], sql: str) -> str | None:
    counts = Counter(name.lower() for name in names)
    return next((name for name, count in counts.items() if count > 1 and name in sql.lower()), None)
