"""Checks for row, group and table rules."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from rowgate.checks.columns import unenforced
from rowgate.checks.shapes import AggregateCheck, Check, PolarsCheck, QueryCheck, RowCheck
from rowgate.contract.base import Policy
from rowgate.contract.model import Contract
from rowgate.contract.rules import Rule
from rowgate.expressions import tree
from rowgate.expressions.tree import Expr
from rowgate.wording import quote

_BOUND_WORDS = {
    "minimum": "at least",
    "exclusive_minimum": "more than",
    "maximum": "at most",
    "exclusive_maximum": "less than",
}


def rule_check(name: str, rule: Rule, values: Mapping[str, Expr], visible: tuple[str, ...]) -> Check:
    """`visible` names every column of the source, since a query may use any."""
    try:
        if rule.expect is None:
            covers = rule.typed_where(values)
            return QueryCheck(
                id=name,
                kind="query",
                policy=rule,
                expected=expected_of(rule),
                rule=rule,
                visible=visible,
                covers=covers,
            )
        typed = rule.typed(values)
    except ValueError as error:
        return unenforced(name, "query" if rule.query else "rule", str(error), None, rule)

    expected = expected_of(rule)
    if typed.aggregates:
        return AggregateCheck(
            id=name,
            kind="rule",
            columns=rule.group_by or (),
            policy=rule,
            expected=expected,
            expect=typed.expect,
            aggregates=typed.aggregates,
            covers=typed.where,
            group_by=tuple(values[column] for column in rule.group_by or ()),
        )
    broken = tree.negate(typed.expect)
    return RowCheck(
        id=name,
        kind="rule",
        columns=tuple(dict.fromkeys(broken.columns() + (typed.where.columns() if typed.where else ()))),
        policy=rule,
        expected=expected,
        problem=f"breaks the rule {quote(name)} ({expected})",
        fails=tree.choose(typed.where, broken) if typed.where else broken,
        covers=typed.where,
    )


def polars_checks(contract: Contract, in_database: bool) -> Iterator[Check]:
    exact = {name: column.exact for name, column in contract.columns.items()}
    for rule in contract.polars_rules:
        if in_database:
            reason = f"Only Polars can check this, on frames and files. To check the rest, pass --skip {rule.id}."
            yield unenforced(rule.id, rule.kind, reason, rule.column, rule.policy)
            continue
        yield PolarsCheck(
            id=rule.id,
            kind=rule.kind,
            column=rule.column,
            columns=rule.columns,
            policy=rule.policy,
            expected=rule.text,
            holds=rule.holds,
            exact=exact,
        )


def expected_of(rule: Rule) -> str:
    if rule.expect is not None:
        where = f" where {' '.join(rule.where.split())}" if rule.where else ""
        return (
            " ".join(rule.expect.split())
            + where
            + (f" for each {' and '.join(rule.group_by)}" if rule.group_by else "")
        )
    if rule.no_rows or rule.all_true:
        return "no rows from the query" if rule.no_rows else "only true values from the query"
    start = "a result that is not" if rule.negate else "a result"
    if rule.equals is not None:
        equals = str(rule.equals).lower() if isinstance(rule.equals, bool) else rule.equals
        test = f"within {rule.within} of {equals}" if rule.within else str(equals)
    else:
        test = " and ".join(f"{_BOUND_WORDS[name]} {bound}" for name, bound in rule.bounds.items())
    return f"{start} {test}" if rule.negate or rule.within else f"{start} of {test}"


def unchecked(contract: Contract) -> Iterator[Check]:
    for each in contract.unchecked:
        advice = "" if each.is_prose else f" To check the rest, pass --skip {each.id}."
        check = unenforced(each.id, each.kind, each.reason + advice, each.column, Policy())
        yield replace(check, status="skipped") if each.is_prose else check
