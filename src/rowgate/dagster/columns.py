"""A contract as Dagster's Columns tab."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from rowgate.checks.declared import declared_checks
from rowgate.checks.shapes import Check
from rowgate.contract.model import Column, Contract
from rowgate.dagster.settings import contract_of
from rowgate.sources.frames import type_name

COLUMN_SCHEMA = "dagster/column_schema"
STRUCTURE = ("missing_column", "column_type", "extra_column", "duplicate_column", "malformed")


def column_schema(contract: Any) -> dg.TableSchema:
    """For the metadata of any asset, under "dagster/column_schema"."""
    loaded = contract_of(contract)
    by_column: dict[str | None, list[Check]] = {}
    for check in declared_checks(loaded):
        if check.kind not in (*STRUCTURE, "type", "empty"):
            by_column.setdefault(check.column, []).append(check)
    key = loaded.primary_key.columns if loaded.primary_key else ()
    columns = [_column(name, loaded, by_column.get(name, []), key) for name in loaded.columns]
    others = [f"primary key ({', '.join(key)})"] * bool(key)
    others += [f"{check.id}: {_words(check)}" for check in by_column.get(None, ()) if check.kind != "primary_key"]
    return dg.TableSchema(columns, dg.TableConstraints(other=others))


def _column(name: str, contract: Contract, checks: Sequence[Check], key: Sequence[str]) -> dg.TableColumn:
    column = contract.columns[name]
    # A guarantee that only warns or has a tolerance is listed with its terms, and not ticked.
    firm = {check.id: check.kind for check in checks if check.blocks and not check.tolerance}
    ticked = {id: kind for id, kind in firm.items() if id in (f"{name}.required", f"{name}.unique", "primary_key")}
    others = ["primary key"] * (name in key)
    others += [_inner(check, name) + _words(check) for check in checks if check.id not in ticked]
    constraints = dg.TableColumnConstraints(
        nullable="required" not in ticked.values() or _may_be_none(contract, name),
        unique=bool({"unique", "primary_key"} & set(ticked.values())),
        other=others,
    )
    tags = {**column.tags, **({"sensitive": "true"} if column.conceals else {})}
    return dg.TableColumn(name, declared_type(column), column.description, constraints, tags)


def declared_type(column: Column) -> str:
    loose = column.type.name in ("any", "integer", "number")
    return type_name(column.exact.dtype, column.conceals) if column.exact and not loose else str(column.type)


def _may_be_none(contract: Contract, name: str) -> bool:
    """A model's field can be required and yet be None."""
    if not contract.model:
        return False
    from rowgate.models.describing import describe

    in_key = contract.primary_key is not None and name in contract.primary_key.columns
    return describe(contract.model).parts[name].nullable and not in_key


def _inner(check: Check, name: str) -> str:
    path = check.id.removesuffix(f".{check.kind}")
    return f"{path}: " if path.startswith((f"{name}[", f"{name}.")) and path != check.id else ""


def _words(check: Check) -> str:
    terms = ["warns"] * (not check.blocks) + [f"tolerance {check.tolerance}"] * bool(check.tolerance)
    return (check.expected or check.kind) + (f" ({', '.join(terms)})" if terms else "")
