"""Puts a table's checks together, and settles those that cannot or should not run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from rowgate.checks.columns import BoundColumn, bind, constraint_checks, type_checks
from rowgate.checks.keys import key_checks
from rowgate.checks.nested import nested_checks
from rowgate.checks.placeholders import build_placeholder_checks
from rowgate.checks.rules import polars_checks, rule_check, unchecked
from rowgate.checks.shapes import INVALID, Check, PolarsCheck, QueryCheck, RowCheck, Settled
from rowgate.checks.structure import structure_checks
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.expressions import tree, types
from rowgate.expressions.tree import Expr
from rowgate.layout import Layout
from rowgate.wording import quote


@dataclass(frozen=True, eq=False)
class Plan:
    checks: tuple[Check, ...]
    where: Expr | None
    key: tuple[str, ...]  # the columns that identify a row in samples
    sensitive: frozenset[str]

    @cached_property
    def expressions(self) -> tuple[Expr, ...]:
        return (*(expr for check in self.checks for expr in check.expressions()), *filter(None, [self.where]))

    @cached_property
    def columns(self) -> Mapping[str, types.DataType]:
        """The columns that an engine must read, with the types that the checks take them for."""
        shown = [name for check in self.checks if not isinstance(check, Settled) for name in check.columns]
        shown += [
            name for check in self.checks if isinstance(check, QueryCheck | PolarsCheck) for name in check.visible
        ]
        used = {node.value: node.type for expr in self.expressions for node in expr.walk() if node.op == "column"}
        return dict.fromkeys([*shown, *self.key], types.ANY) | used

    @cached_property
    def looked_into(self) -> frozenset[str]:
        """The nested columns that no check needs as a whole."""
        nodes = [node for expr in self.expressions for node in expr.walk()]
        inside = {node.value.column for node in nodes if node.op == "within"}
        others = [
            node for node in nodes if node.op != "within" and not (node.op == "size" and node.args[0].kind == "array")
        ]
        whole = {arg.value for node in others for arg in node.args if arg.op == "column"}
        whole.update(
            name
            for check in self.checks
            if not isinstance(check, RowCheck | Settled)
            for name in getattr(check, "visible", check.columns)
        )
        return frozenset(inside - whole - set(self.key))

    @cached_property
    def uses_now(self) -> bool:
        return any(node.op == "now" for expr in self.expressions for node in expr.walk())


@lru_cache(maxsize=64)
def compile_plan(contract: Contract, layout: Layout, where: str | None, skip: frozenset[str]) -> Plan:
    stored = {column.name: column for column in layout.columns}
    bound = {name: bind(contract, name, stored.get(name)) for name in contract.columns}
    values = {name: column.subject.value for name, column in bound.items()}
    key = contract.primary_key.columns if contract.primary_key else ()

    checks = list(structure_checks(contract, layout))
    for name, column in bound.items():
        checks += type_checks(column, stored.get(name), layout.text)
        checks += constraint_checks(column, name in key)
        checks += nested_checks(column)
    if contract.model:
        from rowgate.checks.models import from_pydantic, without_pydantic

        checks = from_pydantic(checks, contract) if layout.validated else [*checks, *without_pydantic(contract)]
    checks += build_placeholder_checks(contract, layout, bound)
    checks += key_checks(contract, values)
    visible = tuple(dict.fromkeys([*stored, *(name for name, column in bound.items() if not column.unusable)]))
    checks += [rule_check(name, rule, values, visible) for name, rule in contract.rules.items()]
    checks += polars_checks(contract, layout.in_database)
    checks += unchecked(contract)
    if names := contract.check_names:
        checks = [replace(check, id=names[check.id]) if check.id in names else check for check in checks]

    if layout.validated:  # a record without an instance has no values to blame
        checks = [
            replace(c, fails=tree.choose(tree.negate(tree.flag(INVALID)), c.fails))
            if isinstance(c, RowCheck) and c.kind == "rule"
            else c
            for c in checks
        ]
    scope = None if where is None else _scope(where, layout, bound)
    unusable = {name: column.unusable for name, column in bound.items() if column.unusable}
    blocked = next((unusable[name] for name in (scope.columns() if scope else ()) if name in unusable), None)
    if not layout.readable:
        blocked = "The table could not be read."
    return Plan(
        checks=tuple(_unless_skipped(check, unusable, blocked, skip) for check in checks),
        where=None if blocked else scope,
        key=tuple(name for name in key if name not in unusable),
        sensitive=contract.sensitive,
    )


def _scope(where: str, layout: Layout, bound: Mapping[str, BoundColumn]) -> Expr | None:
    """The rows under check. A row stays in if the filter cannot read it: it may belong there."""
    from rowgate.expressions.parser import parse_filter

    if not layout.readable:
        return None
    values = {column.name: tree.column(column.name, column.type or types.STRING) for column in layout.columns}
    try:
        chosen = parse_filter(where, values | {name: column.subject.value for name, column in bound.items()})
    except ValueError as error:
        untyped = [name for name in values if layout.text and name not in bound and name in where]
        advice = (
            f" {quote(untyped[0])} is not in the contract, so it is text: declare it, or CAST it." if untyped else ""
        )
        raise ContractError(f"where: {error}{advice}") from None
    stored = {column.name: column for column in layout.columns}

    def unreadable(name: str) -> Expr:
        # MySQL's zero dates count as null here, or no partition could be passed over.
        if name in stored and stored[name].loose and layout.in_database:
            return tree.flag("unparsed", name) if layout.untyped else tree.FALSE
        return bound[name].mistyped if name in bound else tree.FALSE

    parts = [tree.any_of(part, *map(unreadable, part.columns())) for part in chosen.conjuncts()]
    return tree.any_of(tree.all_of(*parts), *map(tree.flag, layout.row_faults))


def _unless_skipped(check: Check, unusable: Mapping[str, str], blocked: str | None, skip: frozenset[str]) -> Check:
    if check.id in skip:
        if check.policy is None:
            raise ContractError(f"{check.id} cannot be skipped: types and structure are always checked.")
        reason = "Skipped on request."
    elif isinstance(check, Settled):
        return check
    else:
        needed = (*check.columns, *(name for expr in check.expressions() for name in expr.columns()))
        if isinstance(check, QueryCheck):
            needed += tuple(name for name in unusable if name.casefold() in (check.rule.query or "").casefold())
        needed += check.visible if isinstance(check, PolarsCheck) else ()
        reason = blocked or next((unusable[name] for name in needed if name in unusable), "")
    if not reason:
        return check
    return Settled(
        id=check.id, kind=check.kind, column=check.column, expected=check.expected, status="skipped", message=reason
    )
