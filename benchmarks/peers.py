"""The same contract for each peer, and a function that returns the faults it finds under Rowgate's check ids.

Each peer is used in its quickest way that finds every fault, and builds its schema outside the timing.
"""

from collections import Counter
from collections.abc import Callable
from datetime import date
from pathlib import Path

import polars as pl
from cases import Faults

_DTYPES = {
    "integer": pl.Int64,
    "number": pl.Float64,
    "string": pl.String,
    "boolean": pl.Boolean,
    "date": pl.Date,
    "datetime": pl.Datetime("us"),
}


def reader(source: str, contract: dict) -> Callable[[object], pl.DataFrame]:
    """Polars' typed `read_csv` checks no structure, and stops at the first cell that does not parse."""
    columns = contract["columns"]
    formats = {name: column["format"] for name, column in columns.items() if "format" in column}
    schema = {name: pl.String if name in formats else _DTYPES[column["type"]] for name, column in columns.items()}
    parsed = [pl.col(name).str.strptime(_DTYPES[columns[name]["type"]], format) for name, format in formats.items()]

    def csv(path: Path) -> pl.DataFrame:
        frame = pl.scan_csv(path, schema=schema).collect() if path.is_dir() else pl.read_csv(path, schema=schema)
        return frame.with_columns(parsed) if parsed else frame

    readers = {"frame": lambda frame: frame, "pandas": lambda frame: pl.from_pandas(frame, schema_overrides=schema)}
    return (readers | {"Parquet": pl.read_parquet, "CSV": csv})[source]


def constraints_of(column: dict) -> dict:
    constraints = {kind: value for kind, value in column.items() if kind not in ("type", "required", "format")}
    if column["type"] == "date":
        return {kind: date.fromisoformat(value) for kind, value in constraints.items()}
    return constraints | ({"pattern": f"^(?:{column['pattern']})$"} if "pattern" in column else {})


def _rules(contract: dict) -> dict[str, pl.Expr]:
    return {name: pl.sql_expr(rule).fill_null(True) for name, rule in contract["rules"].items()}


def pandera_checks(pa, name: str, column: dict) -> list:
    """`pa` is pandera's module for one kind of frame."""
    makers = {
        "minimum": pa.Check.ge,
        "maximum": pa.Check.le,
        "pattern": pa.Check.str_matches,
        "enum": pa.Check.isin,
        "max_length": lambda value, error: pa.Check.str_length(max_value=value, error=error),
    }
    return [makers[kind](value, error=f"{name}.{kind}") for kind, value in constraints_of(column).items()]


def _referring(contract: dict) -> list[str]:
    return [key["columns"][0] for key in contract.get("foreign_keys", ())]


def pandera(contract: dict, parent: pl.DataFrame | None) -> Callable[[pl.DataFrame], Faults]:
    import pandera.polars as pa

    key = contract.get("primary_key", [])
    columns = {
        name: pa.Column(
            _DTYPES[column["type"]],
            pandera_checks(pa, name, column),
            nullable=not column.get("required") and name not in key,
            unique=[name] == key,
        )
        for name, column in contract["columns"].items()
    }
    conditions = _rules(contract) | {
        f"{name}.foreign_key": pl.col(name).is_in(parent[name].implode()) for name in _referring(contract)
    }
    rules = [pa.Check(lambda data, e=expr: data.lazyframe.select(e), error=id) for id, expr in conditions.items()]
    schema = pa.DataFrameSchema(columns, checks=rules, unique=key if len(key) > 1 else None)

    def check(frame: pl.DataFrame) -> Faults:
        try:
            schema.validate(frame, lazy=True)
        except pa.errors.SchemaErrors as errors:
            counts = errors.failure_cases.group_by("column", "check").agg(pl.col("index").n_unique())
            return {_pandera_id(name, id): count for name, id, count in counts.rows()}
        return {}

    return check


def _pandera_id(column: str, id: str) -> str:
    return {"not_nullable": f"{column}.required", "field_uniqueness": "primary_key"}.get(id, id)


def pandera_on_pandas(contract: dict) -> Callable[[object], Faults]:
    import pandas as pd
    import pandera.pandas as pa

    def checks(name: str, column: dict) -> list:
        if column["type"] == "date" and "minimum" in column:
            return [pa.Check.ge(pd.Timestamp(column["minimum"]), error=f"{name}.minimum")]
        return pandera_checks(pa, name, column)

    key = contract["primary_key"]
    columns = {
        name: pa.Column(checks=checks(name, column), nullable=not column.get("required"), unique=[name] == key)
        for name, column in contract["columns"].items()
    }
    rules = [pa.Check(lambda frame, e=rule: frame.eval(e), error=id) for id, rule in contract["rules"].items()]
    schema = pa.DataFrameSchema(columns, checks=rules)

    def check(frame: pd.DataFrame) -> Faults:
        try:
            schema.validate(frame, lazy=True, inplace=True)
        except pa.errors.SchemaErrors as errors:
            counts = errors.failure_cases.groupby(["column", "check"])["index"].nunique()
            return {_pandera_id(name, id): count for (name, id), count in counts.items()}
        return {}

    return check


_DATAFRAMELY_OPTIONS = {"minimum": "min", "maximum": "max", "pattern": "regex", "max_length": "max_length"}


def dataframely_schema(contract: dict, parent: pl.DataFrame | None = None) -> type:
    import dataframely as dy

    classes = {"integer": dy.Int64, "number": dy.Float64, "boolean": dy.Bool, "date": dy.Date, "datetime": dy.Datetime}
    options = _DATAFRAMELY_OPTIONS
    members = {name: dy.rule()(lambda cls, e=expr: e) for name, expr in _rules(contract).items()}
    for name, column in contract["columns"].items():
        constraints, key = constraints_of(column), name in contract.get("primary_key", ())
        arguments = {options[kind]: value for kind, value in constraints.items() if kind in options}
        if "enum" in constraints:
            arguments["check"] = {"enum": lambda values, allowed=constraints["enum"]: values.is_in(allowed)}
        if name in _referring(contract):
            arguments["check"] = {"foreign_key": lambda values, known=parent[name]: values.is_in(known.implode())}
        nullable = not column.get("required") and not key
        members[name] = classes.get(column["type"], dy.String)(nullable=nullable, primary_key=key, **arguments)
    return type("Benchmark", (dy.Schema,), members)


def dataframely(contract: dict, parent: pl.DataFrame | None) -> Callable[[pl.DataFrame], tuple]:
    """Its `filter` gives the valid rows and the failures, and its quickest count of them."""
    schema, options = dataframely_schema(contract, parent), _DATAFRAMELY_OPTIONS
    kinds = {option: kind for kind, option in options.items()} | {"nullability": "required"}

    def split(frame: pl.DataFrame) -> tuple:
        valid, failure = schema.filter(frame)
        counts = {tuple(rule.split("|")): count for rule, count in failure.counts().items()}
        ids = (
            f"{rule[0]}.{kinds.get(rule[1], rule[1].removeprefix('check__'))}" if rule[1:] else rule[0]
            for rule in counts
        )
        return valid, failure, dict(zip(ids, counts.values(), strict=True))

    return split


def frictionless(contract: dict) -> Callable[[Path], Faults]:
    """Table Schema has no row rules, so frictionless is spared them."""
    from frictionless import Resource, Schema

    fields = [
        {
            "name": name,
            "type": column["type"],
            "constraints": {kind.replace("_l", "L"): value for kind, value in column.items() if kind != "type"},
        }
        for name, column in contract["columns"].items()
    ]
    schema = {"fields": fields, "primaryKey": contract["primary_key"]}

    def id_of(error) -> str:
        if error.type == "constraint-error":
            return error.field_name + "." + error.note.split('"')[1]
        return error.type

    def check(path: Path) -> Faults:
        resource = Resource(path.name, basepath=str(path.parent), schema=Schema.from_descriptor(schema))
        return dict(Counter(map(id_of, resource.validate(limit_errors=10**9).task.errors)))

    return check
