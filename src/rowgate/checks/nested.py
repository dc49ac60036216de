"""Checks on the items and fields inside arrays and objects. A row fails if any of its values at that place does."""

from collections.abc import Iterator
from dataclasses import replace

from rowgate.checks.columns import BoundColumn, bind_column, constraint_checks, type_checks, unenforced
from rowgate.checks.shapes import LEAF, Check, RowCheck, Within
from rowgate.contract.model import Column
from rowgate.expressions import tree, types
from rowgate.expressions.tree import Expr
from rowgate.layout import Stored


def nested_checks(bound: BoundColumn) -> Iterator[Check]:
    read_as_text = bound.mistyped.op == "flag" and bound.column.type.name == "list"  # so its items' type is checked
    for steps, path, part, secret in bound.column.descendants(bound.name):
        # Inside JSON, only null is missing, unless the contract says otherwise.
        column = part.as_part()
        leaf = _leaf(column)
        typed = [] if read_as_text or part.type == types.ANY else type_checks(leaf, None, text=True)
        for check in (*typed, *constraint_checks(leaf, in_primary_key=False)):
            check = replace(check, id=f"{path}.{check.kind}", column=bound.name, columns=(bound.name,), secret=secret)
            if isinstance(check, RowCheck):
                within = Within(bound.name, steps, column, check.fails)
                check = replace(check, fails=Expr("within", types.BOOLEAN, (bound.subject.value,), within))
            yield check
        if part.unique and part.unique.value:
            reason = "`unique` applies to columns, and not to values inside them. Use json_schema's uniqueItems."
            yield unenforced(f"{path}.unique", "unique", reason, bound.name, part.unique)


def _leaf(column: Column) -> BoundColumn:
    leaf = bind_column(LEAF, column, Stored(LEAF))
    return replace(leaf, subject=replace(leaf.subject, absent=tree.flag("absent", LEAF)))
