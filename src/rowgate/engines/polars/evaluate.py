"""Runs Polars expressions, and turns a failure into words that hold none of the data."""

import os
from collections.abc import Sequence

import polars as pl

from rowgate.errors import CheckError

# A Unicode class that repeats, as in \p{L}{1,255}, is past Polars' own limit on the size of a pattern.
os.environ.setdefault("POLARS_REGEX_SIZE_LIMIT", str(2**28))

FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, CheckError)
_STREAMING_ROWS = 100_000  # above this, splitting rows between threads pays for its start-up


def compute(frame: pl.DataFrame, exprs: Sequence[pl.Expr]) -> list[pl.Series]:
    """Each expression's value for every row, constants too. The expressions have distinct names."""
    if frame.height < _STREAMING_ROWS:
        results = frame.select(exprs)
    else:
        results = frame.lazy().select(exprs).collect(engine="streaming")
    if results.height != frame.height:
        return [constant.new_from_index(0, frame.height) for constant in results]
    return results.get_columns()


def compute_one(frame: pl.DataFrame, expr: pl.Expr) -> pl.Series:
    return frame[expr.meta.output_name()] if expr.meta.is_column() else compute(frame, [expr])[0]


def compute_all(frame: pl.DataFrame, exprs: Sequence[pl.Expr], prefix: str) -> pl.DataFrame:
    return pl.DataFrame([compute_one(frame, expr).alias(f"{prefix}{at}") for at, expr in enumerate(exprs)])


def explain(error: BaseException) -> str:
    """Polars quotes the values it choked on, and they may be sensitive."""
    if isinstance(error, CheckError):
        return str(error).partition("\n")[0]  # Polars adds the expression that raised it
    if "regex" in str(error):
        return "Its pattern repeats too much (limit the length instead), or names a Unicode class that does not exist."
    return (
        "It could not be worked out: a number needs more than 38 digits, a date or a CAST is out of range,"
        " or a column holds Python objects."
    )
