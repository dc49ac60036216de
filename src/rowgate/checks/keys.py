"""Checks for primary, unique and foreign keys."""

from collections.abc import Iterator, Mapping, Sequence

from rowgate.checks.columns import unenforced
from rowgate.checks.shapes import Check, ReferenceCheck, UniqueCheck
from rowgate.contract.base import Policy
from rowgate.contract.model import Contract
from rowgate.contract.rules import key_id
from rowgate.expressions import tree
from rowgate.expressions.tree import Expr
from rowgate.expressions.values import parse_value

_SOME_VALUE = {"date": "2000-01-01", "datetime": "2000-01-01", "time": "00:00", "duration": "P0D"}


def key_checks(contract: Contract, values: Mapping[str, Expr]) -> Iterator[Check]:
    if contract.primary_key:
        yield _unique("primary_key", contract.primary_key.columns, contract.primary_key, values)
    keys: dict[tuple[str, ...], Policy] = {key.columns: key for key in contract.unique_keys}
    keys |= {
        (name,): column.unique for name, column in contract.columns.items() if column.unique and column.unique.value
    }
    for columns, policy in keys.items():
        yield _unique("unique", columns, policy, values)

    taken: set[str] = set()
    for key in contract.foreign_keys:
        id = key_id(key.columns, "foreign_key")
        table = key.references.table or contract.name or "this table"
        if id in taken:
            id += f".{table}.{'+'.join(key.parent_columns)}"
        taken.add(id)
        own = not key.references.table or (table == contract.name and values.keys() >= set(key.parent_columns))
        child_key = tuple(values[name] for name in key.columns)
        parent_key: tuple[Expr, ...] = ()
        if own:
            try:
                child_key, parent_key = comparable(child_key, [values[name] for name in key.parent_columns])
            except ValueError as error:
                yield unenforced(id, "foreign_key", str(error), _only(key.columns), key)
                continue
        yield ReferenceCheck(
            id=id,
            kind="foreign_key",
            columns=key.columns,
            column=_only(key.columns),
            policy=key,
            expected=f"a value found in {table} ({', '.join(key.parent_columns)})",
            key=child_key,
            parent=None if own else table,
            parent_columns=key.parent_columns,
            own_parent_key=parent_key,
        )


def comparable(child: Sequence[Expr], parent: Sequence[Expr]) -> tuple[tuple[Expr, ...], tuple[Expr, ...]]:
    """The two sides of a foreign key, in types that can be compared."""
    try:
        pairs = [tree.unify(pair) for pair in zip(child, parent, strict=True)]
    except ValueError as error:
        raise ValueError(f"The two sides of the key have different types. {error}") from None
    return tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)


def _unique(kind: str, columns: tuple[str, ...], policy: Policy, values: Mapping[str, Expr]) -> UniqueCheck:
    key = tuple(values[name] for name in columns)
    nulls_differ = getattr(policy, "nulls_differ", True)
    return UniqueCheck(
        id=kind if kind == "primary_key" else key_id(columns, kind),
        kind=kind,
        columns=columns,
        column=_only(columns),
        policy=policy,
        expected=f"a different {' and '.join(columns)} in every row",
        key=key if nulls_differ else encode_nullable_key(*key),
        nullable_value=None if nulls_differ else key[0],
    )


def encode_nullable_key(value: Expr) -> tuple[Expr, ...]:
    """A key in which null is one more value."""
    stand_in = tree.literal(parse_value(_SOME_VALUE.get(value.kind, "0"), value.type))
    return tree.pick("coalesce", [value, stand_in]), tree.is_null(value)


def _only(columns: tuple[str, ...]) -> str | None:
    return columns[0] if len(columns) == 1 else None
