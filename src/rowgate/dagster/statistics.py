"""A sample of a table's rows, and statistics for each group of types. Only the contract's columns are shown."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from rowgate.contract.model import Contract
from rowgate.dagster.tables import as_table
from rowgate.engines.polars.examples import python_value
from rowgate.sources.frames import stored_type
from rowgate.wording import MASK

_Figures = Mapping[str, Callable[[pl.Expr], pl.Expr]]
_RANGE: _Figures = {"min": pl.Expr.min, "max": pl.Expr.max}
_FIGURES: dict[str, _Figures] = {
    "numeric": {
        "mean": lambda values: values.mean().cast(pl.Float64).round_sig_figs(6),
        "std": lambda values: values.std().cast(pl.Float64).round_sig_figs(6),
        "min": pl.Expr.min,
        "median": pl.Expr.median,
        "max": pl.Expr.max,
    },
    "temporal": {**_RANGE, "span": lambda values: values.max() - values.min()},
    "string": {
        "distinct (approximate)": lambda values: values.drop_nulls().approx_n_unique(),
        "min bytes": lambda values: values.cast(pl.String).str.len_bytes().min(),
        "max bytes": lambda values: values.cast(pl.String).str.len_bytes().max(),
        "empty": lambda values: (values.cast(pl.String).str.len_bytes() == 0).sum(),
    },
    "boolean": {"true": pl.Expr.sum, "false": lambda values: (~values).sum(), "share true": pl.Expr.mean},
    "other": {},
}
_MOST_FOR_A_MEDIAN = 1_000_000
_SAMPLED = {
    "median": ("median (approximate)", lambda values: values.sample(100_000, with_replacement=True, seed=0).median())
}
_GROUPS = {"integer": "numeric", "float": "numeric", "decimal": "numeric", "string": "string", "boolean": "boolean"}


def declared_columns(frame: Any, contract: Contract) -> pl.DataFrame:
    """Of a Polars or a pandas frame."""
    if not isinstance(frame, pl.DataFrame):
        from rowgate.sources.pandas_frames import PandasSource

        frame = PandasSource(
            frame[[name for name in frame.columns if str(name) in contract.columns]], contract
        ).as_frame()
    return pl.DataFrame([column for column in frame.get_columns() if column.name in contract.columns])


def first_rows(frame: Any, contract: Contract, count: int) -> list[dict[str, Any]]:
    head = declared_columns(frame.head(count), contract)
    return [
        {column.name: MASK if column.name in contract.sensitive else python_value(column, at) for column in head}
        for at in range(head.height)
    ]


def statistics(frame: Any, contract: Contract) -> dict[str, Any]:
    table, sensitive = declared_columns(frame, contract), contract.sensitive
    groups = {column.name: _group(column.dtype) for column in table}
    shown = dict(_FIGURES)
    if table.height > _MOST_FOR_A_MEDIAN:
        shown["numeric"] = dict(_SAMPLED.get(label, (label, figure)) for label, figure in shown["numeric"].items())
    wanted = {
        (name, label): figure(pl.nth(at))
        for at, (name, group) in enumerate(groups.items())
        for label, figure in shown[group].items()
        if name not in sensitive
    }
    computed = table.select(figure.alias(str(at)) for at, figure in enumerate(wanted.values()))
    found = {key: python_value(column, 0) for key, column in zip(wanted, computed, strict=True)}
    rows: dict[str, list[dict[str, Any]]] = {}
    for column in table:
        name, nulls = column.name, column.null_count()
        figures = {label: found.get((name, label), MASK) for label in shown[groups[name]]}
        rows.setdefault(groups[name], []).append(
            {"column": name, "count": table.height - nulls, "nulls": nulls, **figures}
        )
    return {f"{group}_statistics": as_table(rows[group]) for group in _FIGURES if group in rows}


def _group(dtype: pl.DataType) -> str:
    return "temporal" if dtype.is_temporal() else _GROUPS.get(stored_type(dtype).kind, "other")
