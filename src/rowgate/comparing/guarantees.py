"""Changes to constraints, keys and rules.

A new check can reject data unless it follows from an old one. An old check that follows from no new one is a guarantee
that readers have lost.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rowgate.checks.rules import expected_of
from rowgate.comparing.changes import Change
from rowgate.comparing.claims import Among, Claim, Distinct, Limit, Multiple, is_within
from rowgate.comparing.structure import places
from rowgate.contract.base import Policy
from rowgate.contract.constraints import BOUNDS, LENGTHS, Constraint, Subject
from rowgate.contract.model import Column, Contract
from rowgate.contract.rules import Rule
from rowgate.expressions import tree, types
from rowgate.expressions.pattern_texts import as_search, as_whole
from rowgate.expressions.regex import parse_regex
from rowgate.expressions.tree import Expr
from rowgate.expressions.values import canonical_json, parse_value
from rowgate.wording import listing, quote, shorten
from rowgate.writers.losses import Loss


@dataclass(frozen=True)
class Guarantee:
    words: str
    claims: tuple[Claim, ...]
    policy: Policy
    place: str | None = None  # the column or the part that it goes with

    @property
    def terms(self) -> str:
        tolerance = f", with a tolerance of {self.policy.tolerance}" * bool(self.policy.tolerance)
        return self.words + tolerance + ", as a warning" * (self.policy.on_fail == "warn")


class _Side:
    def __init__(self, contract: Contract, opaque: Sequence[Loss]) -> None:
        self.places = places(contract)
        self.guarantees = dict(_guarantees(contract, self.places))
        for loss in (loss for loss in opaque if loss.is_check):
            words = f"a check that cannot be looked into ({loss.reason.removesuffix(' It is left out.').rstrip('.')})"
            self.guarantees[loss.subject] = Guarantee(
                words, (Claim(loss.subject, (loss.reason, loss.written)),), Policy()
            )
        self._known: dict[Any, list[tuple[Claim, Policy]]] = defaultdict(list)
        for guarantee in self.guarantees.values():
            for claim in guarantee.claims if guarantee.policy.on_fail == "block" else ():
                self._known[claim.about].append((claim, guarantee.policy))

    def upholds(self, guarantee: Guarantee | None) -> bool:
        if guarantee is None or guarantee.policy.on_fail == "warn":
            return True
        return all(
            any(
                known.implies(claim) and is_within(policy.tolerance, guarantee.policy.tolerance)
                for known, policy in self._known[claim.about]
            )
            for claim in guarantee.claims
        )


def guarantee_changes(old: Contract, new: Contract, opaque: tuple[list[Loss], list[Loss]]) -> Iterator[Change]:
    before, after = _Side(old, opaque[0]), _Side(new, opaque[1])
    for id in after.guarantees | before.guarantees:
        was, now = before.guarantees.get(id), after.guarantees.get(id)
        place = next(each.place for each in (was, now) if each)
        if place is not None and not (place in before.places and place in after.places):
            continue  # the change is that of the column
        rejects, breaks = not before.upholds(now), not after.upholds(was)
        if (
            rejects
            or breaks
            or not (
                was
                and now
                and (set(was.claims), was.terms[len(was.words) :]) == (set(now.claims), now.terms[len(now.words) :])
            )
        ):
            yield Change(None, id, _message(was, now), rejects, breaks)


def _message(was: Guarantee | None, now: Guarantee | None) -> str:
    if was is None or now is None:
        return f"Now expects {now.terms}." if now else f"No longer expects {was.terms if was else ''}."
    if was.claims != now.claims and all(
        len(g.claims) == 1 and isinstance(g.claims[0], Among) and g.place for g in (was, now)
    ):
        old, new = was.claims[0].content, now.claims[0].content
        sides = (("Now allows", new - old), ("No longer allows", old - new))
        return " ".join(f"{words} {listing(sorted(map(quote, values)))}." for words, values in sides if values)
    if was.terms == now.terms:
        return f"What it says has changed. It expects {now.terms}."
    return f"Expected {was.terms}, and now expects {now.terms}."


def _guarantees(contract: Contract, columns: dict[str, Column]) -> Iterator[tuple[str, Guarantee]]:
    key = contract.primary_key
    for place, column in columns.items():
        value = tree.column(place, column.type)
        subject = Subject(value, tree.is_null(value), column.type, column.format)
        if key and place in key.columns and not column.required:
            yield (
                f"{place}.required",
                Guarantee("a value in every row", (Claim((place, "required"), True),), Policy(), place),
            )
        for kind, constraint in column.constraints():
            claims = tuple(_claims(place, kind, constraint, subject))
            yield f"{place}.{kind}", Guarantee(shorten(constraint.meaning(subject).expected), claims, constraint, place)
        if column.format and column.type.kind == "string":
            yield (
                f"{place}.format",
                Guarantee(f"the format {column.format}", (Claim((place, "format"), column.format),), Policy(), place),
            )
        if column.unique and column.unique.value:
            yield f"{place}.unique", _unique((place,), column.unique, place)
    if key:
        yield "primary_key", _unique(key.columns, key)
    yield from ((f"{'+'.join(each.columns)}.unique", _unique(each.columns, each)) for each in contract.unique_keys)
    seen: set[str] = set()
    for each in contract.foreign_keys:
        id, table = f"{'+'.join(each.columns)}.foreign_key", each.references.table or contract.name
        id += f".{table}.{'+'.join(each.parent_columns)}" * (id in seen)
        seen.add(id)
        claim = Claim(
            ("foreign_key", table != contract.name and table),
            frozenset(zip(each.columns, each.parent_columns, strict=True)),
        )
        yield id, Guarantee(f"a value found in {table} ({', '.join(each.parent_columns)})", (claim,), each)
    values = {name: tree.column(name, column.type) for name, column in contract.columns.items()}
    yield from ((name, _rule(rule, values)) for name, rule in contract.rules.items())


def _unique(columns: Sequence[str], policy: Policy, place: str | None = None) -> Guarantee:
    return Guarantee(
        f"a different {' and '.join(columns)} in every row", (Distinct("unique", frozenset(columns)),), policy, place
    )


def _claims(place: str, kind: str, constraint: Constraint, subject: Subject) -> Iterator[Claim]:
    value = constraint.value
    if kind in LENGTHS:
        yield from [Limit((place, "length"), value, kind == "min_length")] * (kind == "max_length" or value > 0)
    elif kind in BOUNDS:
        yield _limit(subject.value, subject.read(value), kind.endswith("minimum"), kind.startswith("exclusive"))
    elif kind == "enum":
        yield Among(place, frozenset(map(subject.read, value)))
    elif kind == "multiple_of":
        yield Multiple(place, subject.read(value))
    elif kind == "pattern":
        yield Claim((place, kind), _plain_tokens(value))
    else:
        yield Claim((place, kind), canonical_json(value) if isinstance(value, dict) else value)


def _plain_tokens(pattern: str) -> tuple[str, ...]:
    """A pattern matches the whole value, with anchors or without."""
    tokens = parse_regex(as_whole(as_search(pattern))).tokens
    return tokens[tokens[:1] in (("^",), (r"\A",)) : len(tokens) - (tokens[-1:] in (("$",), (r"\z",)))]


def _limit(operand: Expr, bound: Any, is_lower: bool, exclusive: bool, scope: Any = None) -> Limit:
    if (
        exclusive
        and operand.kind == "integer"
        and isinstance(bound, int | Decimal)
        and abs(Decimal(bound)) < 10**40
        and bound == int(bound)
    ):
        bound, exclusive = bound + (1 if is_lower else -1), False
    about = operand.value if operand.op == "column" and scope is None else (operand, scope)
    return Limit(about, bound, is_lower, exclusive)


def _rule(rule: Rule, values: dict[str, Expr]) -> Guarantee:
    if rule.expect is None:
        return Guarantee(shorten(f"{expected_of(rule)}: {_squeezed(rule)}"), tuple(_query_claims(rule, values)), rule)
    typed = rule.typed(values)
    scope = (typed.where, frozenset(rule.group_by or ())) if typed.where or typed.aggregates else None
    # Where some rows may fail, the parts of a condition cannot be judged apart.
    parts = typed.expect.conjuncts() if not rule.tolerance else [typed.expect]
    return Guarantee(shorten(expected_of(rule)), tuple(_condition(part, scope) for part in parts), rule)


def _condition(condition: Expr, scope: Any) -> Claim:
    if condition.op in tree.MIRRORED:
        op, (operand, bound) = condition.op, condition.args
        if operand.op == "literal":
            op, operand, bound = tree.MIRRORED[op], bound, operand
        if bound.op == "literal" and bound.value is not None:
            return _limit(operand, bound.value, op[0] == "g", op[1] == "t", scope)
        return Claim(((op, operand, bound) if op[0] == "l" else (tree.MIRRORED[op], bound, operand), scope))
    if condition.op in ("eq", "ne"):
        return Claim((condition.op, frozenset(condition.args), scope))
    if condition.op == "in" and (operand := condition.args[0]).op == "column" and scope is None:
        return Among(operand.value, frozenset(condition.value))
    return Claim((condition, scope))


def _squeezed(rule: Rule) -> str:
    return " ".join((rule.query or "").split()).rstrip("; ")


def _query_claims(rule: Rule, values: dict[str, Expr]) -> Iterator[Claim]:
    def number(written: Any) -> Any:
        try:
            return parse_value(written, types.FLOAT)
        except ValueError:
            return str(written)

    about = (_tokens(rule.query or ""), rule.typed_where(values))
    if rule.bounds and not rule.negate:
        for name, bound in rule.bounds.items():
            yield Limit(about, number(bound), name.endswith("minimum"), name.startswith("exclusive"))
    elif rule.equals is not None and not rule.negate and not rule.within:
        yield Among(about, frozenset([number(rule.equals)]))
    else:
        bounds = tuple((name, number(bound)) for name, bound in rule.bounds.items())
        yield Claim(about, (number(rule.equals), rule.within, bounds, rule.negate, rule.all_true, rule.no_rows))


def _tokens(sql: str) -> tuple[str, ...]:
    """Without layout, comments and the letter case of keywords."""
    from sqlglot import tokenize
    from sqlglot.errors import SqlglotError

    try:
        tokens = [token for token in tokenize(sql) if token.token_type.name != "SEMICOLON"]
    except SqlglotError:
        return (sql,)
    return tuple(
        sql[t.start : t.end + 1] if t.token_type.name in ("STRING", "IDENTIFIER") else t.text.upper() for t in tokens
    )
