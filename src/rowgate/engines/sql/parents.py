"""Foreign keys whose two sides are not in one database. Only the parent's distinct keys travel."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from rowgate.databases.dialect import Unsupported
from rowgate.databases.session import QueryFailed
from rowgate.databases.source import DatabaseSource
from rowgate.engines.findings import Finding
from rowgate.engines.parent import Parent
from rowgate.engines.sql.rows import Rows
from rowgate.expressions import tree, types
from rowgate.expressions.tree import Expr
from rowgate.expressions.values import as_utc

Keys = Sequence[Sequence[Any]]
_BRANCHES = 13


def fetch_keys(parent: Parent[DatabaseSource], most: int, now: datetime) -> Keys | Finding:
    """One more than `most`, if there are more."""
    rows = Rows(parent.source, now)
    translate, dialect = rows.translator(), rows.dialect
    if any(part.type.unbounded or part.kind in ("any", *types.NESTED) or translate.nanos(part) for part in parent.key):
        return Finding(
            error="A key of this type is compared only inside one database. Give its columns a narrower one."
        )
    try:
        values = [translate.exact(part) for part in parent.key]
        items = [dialect.output(value, part.type) for value, part in zip(values, parent.key, strict=True)]
        hazards = [condition for condition, _ in translate.hazards]
        sql = rows.select([*items, *hazards], *(f"{value} IS NOT NULL" for value in values))
        found = parent.source.session.fetch(f"{sql.replace('SELECT', 'SELECT DISTINCT', 1)}\nLIMIT {most + 1}").rows
    except Unsupported as error:
        return Finding(error=str(error))
    except QueryFailed as failure:
        return Finding(error=failure.explain(sensitive=True))
    for at, (_, reason) in enumerate(translate.hazards, len(items)):
        if any(row[at] for row in found):
            return Finding(error=reason)
    keys = [[dialect.read(value, part.type) for value, part in zip(row, parent.key, strict=False)] for row in found]
    moments = [at for at, part in enumerate(parent.key) if part.kind in types.TEMPORAL]
    if any(isinstance(key[at], str) for key in keys for at in moments):
        return Finding(error="The table that it refers to has a date outside the years 1 to 9999.")
    return (
        [[as_utc(value) if isinstance(value, datetime) else value for value in key] for key in keys]
        if moments
        else keys
    )


def unmatched(key: Sequence[Expr], known: Keys) -> Expr:
    """True where a whole key is none of `known`."""
    whole = (tree.negate(tree.is_null(part)) for part in key)
    # Only in a CASE does SQLite stop at the first term that settles an AND or an OR.
    return tree.all_of(*whole, tree.choose(_among(key, known), tree.FALSE, tree.TRUE))


def _among(key: Sequence[Expr], known: Keys) -> Expr:
    if len(key) == 1:
        return _is_one_of(key[0], [value for (value,) in known])
    rests: dict[Any, list[Sequence[Any]]] = {}
    for first, *rest in known:
        rests.setdefault(first, []).append(rest)

    def starting_with(firsts: Sequence[Any]) -> Expr:
        """A tree of lists, so that a row is not compared with every key in turn."""
        if len(firsts) == 1:
            return _among(key[1:], rests[firsts[0]])
        groups = [firsts[at::_BRANCHES] for at in range(min(_BRANCHES, len(firsts)))]
        return tree.any_of(*(tree.all_of(_is_one_of(key[0], group), starting_with(group)) for group in groups))

    return tree.all_of(_is_one_of(key[0], list(rests)), starting_with(list(rests)))


def _is_one_of(part: Expr, values: Sequence[Any]) -> Expr:
    numbers = tuple(value for value in values if value == value)
    listed = Expr("in", types.BOOLEAN, (part,), numbers) if numbers else tree.FALSE
    return tree.any_of(listed, Expr("is_nan", types.BOOLEAN, (part,))) if len(numbers) < len(values) else listed
