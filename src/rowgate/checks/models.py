"""A model's checks in a plan: read from Pydantic's errors where it has seen the records, and errors where it cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rowgate.checks.columns import unenforced
from rowgate.checks.shapes import Check, RowCheck, error_flag
from rowgate.contract.base import Policy
from rowgate.contract.model import Column, Contract
from rowgate.expressions import tree
from rowgate.models.describing import CONSTRAINTS, Place
from rowgate.models.places import places

DECLARED_KINDS = ("required", "enum", *CONSTRAINTS.values())
_LEFT_TO_PYDANTIC = ("missing_column", "extra_column", "column_type")
_PROBLEMS = {"validator": "was refused by the model", "extra_column": "is not a field of the model"}


def without_pydantic(contract: Contract) -> Iterator[Check]:
    for place, name, _, _ in places(contract):
        for kind in place.in_python:
            reason = f"Only Pydantic can check this, on records. To check the rest, pass --skip {place.id(kind)}."
            yield unenforced(place.id(kind), kind, reason, name, Policy())


def from_pydantic(checks: Sequence[Check], contract: Contract) -> list[Check]:
    """`checks` are those of the contract's columns, for the validated values."""
    merged = {check.id: check for check in checks if check.kind not in _LEFT_TO_PYDANTIC}
    key = contract.primary_key.columns if contract.primary_key else ()
    for place, name, column, secret in places(contract):
        own = {"type": "a value of the model's type"} if name else {"malformed": "a record that can be read"}
        own |= {"extra_column": "no fields but the model's"} if not name and contract.extra_columns == "forbid" else {}
        own |= {kind: f"what the model's {kind} says" for kind in DECLARED_KINDS if kind in place.column}
        for kind, expected in (own | place.in_python).items():
            id = place.id(kind)
            native = merged.get(id)
            check = RowCheck(
                id=id,
                kind=kind,
                column=name,
                policy=native.policy if native else _policy(kind, column or contract),
                expected=native.expected
                if isinstance(native, RowCheck) and (kind != "type" or place.column["type"] != "any")
                else expected,
                problem=native.problem if isinstance(native, RowCheck) else _PROBLEMS.get(kind, "is not valid"),
                fails=error_flag(id),
                secret=secret,
            )
            if (
                isinstance(native, RowCheck)
                and column
                and place.path == name
                and _asks_more(kind, place, column, name in key)
            ):
                check = replace(check, fails=tree.any_of(check.fails, native.fails), columns=native.columns)
            merged[id] = check
    return list(merged.values())


def _asks_more(kind: str, place: Place, column: Column, in_key: bool) -> bool:
    """Whether the contract is stricter than the model."""
    if kind == "required":
        return in_key or type(column.required) is not type(place.column["required"])
    return kind == "type" and is_retyped(place, column)


def is_retyped(place: Place, column: Column) -> bool:
    spelt_only = column.type.kind != "string"  # the format of a date is how files write it
    return str(column.type) != place.column["type"] or (not spelt_only and column.format != place.column.get("format"))


def _policy(kind: str, owner: Column | Contract) -> Policy | None:
    return None if kind in ("type", "malformed") else (kind == "validator" and owner.validator) or Policy()
